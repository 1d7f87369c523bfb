-- When this run of PostgreSQL started: see `boards.models.DatabaseRun`.
-- The first run has none before it, so it starts at 0. A later one starts before any writer that is
-- at work (whose lock is of kind 2) took its version, so that no two states are shown as one.
CREATE FUNCTION boards_own_run_start() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    present text := concat_ws(
        '-', extract(epoch FROM pg_postmaster_start_time()), 'boards_board'::regclass::oid,
        (SELECT oid FROM pg_database WHERE datname = current_database())
    );
    known bigint := (SELECT start FROM boards_databaserun WHERE name = present);
BEGIN
    IF known IS NULL THEN
        INSERT INTO boards_databaserun AS run (name, start)
        SELECT present, CASE WHEN EXISTS (SELECT FROM boards_databaserun)
                        THEN extract(epoch FROM least(now(), min(xact_start))) * 1000000 - 1
                        ELSE 0 END
        FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE datname = current_database() AND locktype = 'advisory' AND classid::bigint >> 24 = 2
        ON CONFLICT (name) DO UPDATE SET start = run.start
        RETURNING start INTO known;
    END IF;
    RETURN known;
END $$;

-- A standby cannot add a run, and has none of its own: it shows that of its primary.
CREATE FUNCTION boards_run_start() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN (SELECT coalesce(max(start), 0) FROM boards_databaserun);
    END IF;
    RETURN boards_own_run_start();
END $$;

-- Room on each page lets a row be updated without touching any index.
ALTER TABLE boards_standing SET (fillfactor = 85);
ALTER TABLE boards_player SET (fillfactor = 90);
ALTER TABLE boards_board SET (fillfactor = 50);
