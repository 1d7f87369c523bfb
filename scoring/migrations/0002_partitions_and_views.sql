-- Django cannot declare a partitioned table, so the empty one that it made is swapped for one, with
-- the same indexes and triggers.
DO $$
DECLARE
    again text[] := ARRAY(
        SELECT pg_get_indexdef(indexrelid) FROM pg_index
        WHERE indrelid = 'scoring_event'::regclass AND NOT indisprimary
    ) || ARRAY(
        SELECT format(
            '%s; COMMENT ON TRIGGER %I ON scoring_event IS %L',
            pg_get_triggerdef(oid), tgname, obj_description(oid, 'pg_trigger')
        )
        FROM pg_trigger WHERE tgrelid = 'scoring_event'::regclass
    );
    statement text;
BEGIN
    ALTER TABLE scoring_event RENAME TO scoring_event_whole;
    CREATE TABLE scoring_event (LIKE scoring_event_whole) PARTITION BY RANGE (id);
    CREATE TABLE scoring_event_0 PARTITION OF scoring_event FOR VALUES FROM (0) TO (1000000000000);
    DROP TABLE scoring_event_whole;
    CREATE SEQUENCE scoring_event_id_seq OWNED BY scoring_event.id;
    PERFORM setval('scoring_event_id_seq', 1);  -- So that `last_value` is never yet to be drawn.
    ALTER TABLE scoring_event ALTER id SET DEFAULT nextval('scoring_event_id_seq');
    -- An index, since `pg_restore --clean` fails on a constraint that partitions inherit.
    CREATE UNIQUE INDEX scoring_event_pkey ON scoring_event (id);
    ALTER TABLE scoring_event_0 REPLICA IDENTITY FULL;
    FOREACH statement IN ARRAY again LOOP EXECUTE statement; END LOOP;
END $$;

-- A partition inherits the triggers on rows, but not the one on TRUNCATE.
CREATE FUNCTION scoring_refuse() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END $$;
CREATE TRIGGER append_only BEFORE TRUNCATE ON scoring_event_0 EXECUTE FUNCTION scoring_refuse();

INSERT INTO scoring_partition (first_id) VALUES (0);

CREATE VIEW scoring_event_status AS
SELECT event.*, coalesce(found.status, 'applied') AS status, found.reason
FROM scoring_event AS event
LEFT JOIN LATERAL (
    SELECT status, reason FROM (
        SELECT 1, 'rejected', 'player_erased' FROM boards_player
        WHERE id = event.player_id AND external_id IS NULL
        UNION ALL
        SELECT 2, status, reason FROM scoring_outcome WHERE event_id = event.id
        UNION ALL
        SELECT 3, 'rejected', 'player_banned' FROM boards_exclusion
        WHERE player_id = event.player_id AND starts_at <= event.achieved_at
          AND (ends_at <= event.achieved_at) IS NOT TRUE
        UNION ALL
        SELECT 4, 'accepted', NULL FROM scoring_inboxitem
        WHERE mode_id = event.mode_id AND id = event.id
    ) AS found (precedence, status, reason)
    ORDER BY precedence LIMIT 1
) AS found ON true;

-- The first item of each mode, found by skipping through the index however long the backlog is.
CREATE VIEW scoring_waiting_modes AS
WITH RECURSIVE first AS (
    (SELECT mode_id, due_at FROM scoring_inboxitem ORDER BY mode_id, id LIMIT 1)
    UNION ALL
    SELECT next.* FROM first, LATERAL (
        SELECT mode_id, due_at FROM scoring_inboxitem
        WHERE mode_id > first.mode_id ORDER BY mode_id, id LIMIT 1
    ) AS next
)
SELECT * FROM first;

-- Where players have had events, pruned or not. A row may be repeated.
CREATE VIEW scoring_played AS
SELECT player_id, mode_id, seasons, scope FROM scoring_event
UNION ALL
SELECT player_id, mode_id, ARRAY[season], nullif(scope, '') FROM scoring_checkpoint;

-- Changes when PostgreSQL restarts or fails over, and when a dump is restored into it.
CREATE VIEW scoring_database_run AS SELECT boards_run_start()::text AS name;

-- Rows pass through these in seconds. Truncating one would lock out its writers.
DO $$
DECLARE
    queue text;
BEGIN
    FOREACH queue IN ARRAY '{scoring_inboxitem, scoring_outboxrecord, boards_playerchange}'::text[] LOOP
        EXECUTE format(
            'ALTER TABLE %I SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000,
                                 autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false)',
            queue
        );
    END LOOP;
END $$;
