-- Differs between a database and any that its dump is loaded into, and stays the same through a
-- restart, a failover and pg_upgrade. Object IDs alone can repeat in a new cluster, so it adds the
-- transaction that wrote the row: loading a dump writes that row again.
CREATE FUNCTION boards_database_identity(written_by xid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(
        '-', 'boards_board'::regclass::oid,
        (SELECT oid FROM pg_database WHERE datname = current_database()), written_by
    )
$$;

-- Release 0.1.0 put both object IDs in the name of each run. If those of the last run are not the
-- present ones, this is a dump of it that has just been loaded.
INSERT INTO boards_databaseidentity (identity)
SELECT CASE WHEN (SELECT name FROM boards_databaserun ORDER BY start DESC LIMIT 1) NOT LIKE concat_ws(
                '-', '%', 'boards_board'::regclass::oid,
                (SELECT oid FROM pg_database WHERE datname = current_database())
            )
       THEN 'restored' ELSE boards_database_identity(pg_current_xact_id()::xid) END;

-- That release kept no record of when it worked, so its last event or change stands in.
INSERT INTO boards_intake (name, cause, working_at)
SELECT 'web', 'outage', least(now(), last_at)
FROM greatest(
    (SELECT received_at FROM scoring_event ORDER BY id DESC LIMIT 1),
    (SELECT at FROM boards_auditentry ORDER BY id DESC LIMIT 1)
) AS last_at
WHERE last_at IS NOT NULL;
