-- name: create_table
-- It has no model, because it must exist before any migration has run.
CREATE TABLE IF NOT EXISTS flowrank_migration_progress (
    app text, name text, next_step int NOT NULL DEFAULT 0, next_key bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (app, name)
)

-- name: begin
-- In: app, name. Out: the migration's first operation that is not done, and that one's next key.
INSERT INTO flowrank_migration_progress (app, name) VALUES (%(app)s, %(name)s)
ON CONFLICT (app, name) DO UPDATE SET app = excluded.app
RETURNING next_step, next_key

-- name: record
UPDATE flowrank_migration_progress SET next_step = %(step)s, next_key = %(key)s
WHERE app = %(app)s AND name = %(name)s

-- name: unfinished
SELECT app, name FROM flowrank_migration_progress EXCEPT SELECT app, name FROM django_migrations

-- name: drop_table
DROP TABLE flowrank_migration_progress

-- name: estimated_rows
-- In: table. Out: its rows, with those of its partitions, as of the last ANALYZE.
SELECT coalesce(sum(reltuples), 0)::bigint FROM pg_class
WHERE relkind = 'r' AND (
    oid = %(table)s::text::regclass
    OR oid IN (SELECT relid FROM pg_partition_tree(%(table)s::text::regclass))
)
