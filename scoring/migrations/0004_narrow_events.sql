-- name: functions
-- Gives null unless the text is exactly how PostgreSQL would print that UUID. It is only STABLE,
-- like `textsend`, or it would not be inlined.
CREATE FUNCTION scoring_as_uuid(id text) RETURNS uuid LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN textsend(id) LIKE '________-____-____-____-____________'
     AND btrim(textsend(replace(id, '-', '')), '0123456789abcdef') = ''
     AND octet_length(replace(id, '-', '')) = 32
    THEN id::uuid
END;

-- Finds or adds the context with this mode, key, seasons and scope.
CREATE FUNCTION scoring_context_id(bigint, bigint, text[], text) RETURNS int
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    found_id int;
BEGIN
    SELECT id INTO found_id FROM scoring_eventcontext
    WHERE (mode_id, coalesce(key_id, 0), seasons, coalesce(scope, ''))
        = ($1, coalesce($2, 0), $3, coalesce($4, ''))
    LIMIT 1;
    IF NOT FOUND THEN
        INSERT INTO scoring_eventcontext (mode_id, key_id, seasons, scope) VALUES ($1, $2, $3, $4)
        RETURNING id INTO found_id;
    END IF;
    RETURN found_id;
END $$;

-- name: create_tables
-- Each partition, pruned or not, gets a narrow one with its name and its range.
CREATE TABLE scoring_storedevent (
    id bigint NOT NULL DEFAULT nextval('scoring_event_id_seq'),
    player_id bigint NOT NULL,
    received_at timestamptz NOT NULL,
    achieved_at timestamptz NOT NULL,
    score bigint NOT NULL,
    mode_id int NOT NULL,
    context_id int NOT NULL,
    external_uuid uuid,
    external_text text,
    tiebreaks bigint[],
    team_id text,
    producer_id text,
    metadata text
) PARTITION BY RANGE (id);
ALTER SEQUENCE scoring_event_id_seq OWNED BY scoring_storedevent.id;

DO $$
DECLARE
    name text;
    bounds text;
BEGIN
    FOR name, bounds IN
        SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class
        WHERE oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = 'scoring_event'::regclass)
    LOOP
        EXECUTE format(
            'ALTER TABLE %1$I RENAME TO %2$I;
             CREATE TABLE %1$I PARTITION OF scoring_storedevent %3$s;
             ALTER TABLE %1$I REPLICA IDENTITY FULL;
             CREATE TRIGGER append_only BEFORE TRUNCATE ON %1$I EXECUTE FUNCTION scoring_refuse()',
            name, name || '_wide', bounds
        );
    END LOOP;
END $$;

-- An index, since `pg_restore --clean` fails on a constraint that partitions inherit.
CREATE UNIQUE INDEX scoring_storedevent_pkey ON scoring_storedevent (id);

-- name: copy_events
WITH wide AS NOT MATERIALIZED (
    SELECT *, (mode_id, key_id, seasons, scope)::text AS shared
    FROM scoring_event WHERE id BETWEEN %(first)s AND %(last)s
), contexts AS (
    SELECT jsonb_object_agg(
        (mode_id, key_id, seasons, scope)::text, scoring_context_id(mode_id, key_id, seasons, scope)
    ) AS ids
    FROM (SELECT DISTINCT mode_id, key_id, seasons, scope FROM wide) AS context
)
INSERT INTO scoring_storedevent
SELECT id, player_id, received_at, achieved_at, columns[1], mode_id,
       ((SELECT ids FROM contexts) -> shared)::int,
       uuid, CASE WHEN uuid IS NULL THEN external_id END, nullif(columns[2:], '{}'),
       team_id, producer_id, metadata
FROM (SELECT *, scoring_as_uuid(external_id) AS uuid FROM wide ORDER BY id) AS event

-- name: replace_with_view
-- The views that read the table are made again, and then read the view.
DO $$
DECLARE
    status_view text := pg_get_viewdef('scoring_event_status');
BEGIN
    DROP VIEW scoring_event_status, scoring_played;
    DROP TABLE scoring_event;
    -- Unlike a join, a subquery costs nothing unless its column is used, and never changes the plan.
    CREATE VIEW scoring_event AS
    SELECT id, received_at, achieved_at, coalesce(external_text, external_uuid::text) AS external_id,
           score || tiebreaks AS columns,
           (SELECT seasons FROM scoring_eventcontext WHERE id = context_id) AS seasons,
           (SELECT scope FROM scoring_eventcontext WHERE id = context_id) AS scope,
           team_id, producer_id, metadata,
           (SELECT key_id FROM scoring_eventcontext WHERE id = context_id) AS key_id,
           mode_id, player_id
    FROM scoring_storedevent;
    EXECUTE 'CREATE VIEW scoring_event_status AS ' || status_view;
END $$;

-- Unless both halves have the same types, a join to this view reads the whole event log.
CREATE VIEW scoring_played AS
SELECT player_id, mode_id::bigint, seasons, scope FROM scoring_event
UNION ALL
SELECT player_id, mode_id, ARRAY[season], nullif(scope, '') FROM scoring_checkpoint;

DROP FUNCTION pgtrigger_append_only_1101f, pgtrigger_kept_while_owned_f0ab2,
    pgtrigger_changed_only_by_erasure_34e7f;

CREATE FUNCTION scoring_store_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    uuid uuid := scoring_as_uuid(NEW.external_id);
BEGIN
    NEW.id := coalesce(NEW.id, nextval('scoring_event_id_seq'));
    INSERT INTO scoring_storedevent VALUES (
        NEW.id, NEW.player_id, NEW.received_at, NEW.achieved_at, NEW.columns[1], NEW.mode_id,
        scoring_context_id(NEW.mode_id, NEW.key_id, NEW.seasons, NEW.scope),
        uuid, CASE WHEN uuid IS NULL THEN NEW.external_id END, nullif(NEW.columns[2:], '{}'),
        NEW.team_id, NEW.producer_id, NEW.metadata
    );
    RETURN NEW;
END $$;
CREATE TRIGGER store INSTEAD OF INSERT ON scoring_event
FOR EACH ROW EXECUTE FUNCTION scoring_store_event();

-- The planner would go on scanning a table that it had seen empty, until autovacuum looked again.
DO $$ BEGIN
    IF EXISTS (SELECT FROM scoring_storedevent) THEN ANALYZE scoring_storedevent; END IF;
END $$
