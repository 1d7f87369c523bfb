-- name: database_run
SELECT name FROM scoring_database_run

-- name: noted_run
-- In: server. Out: the database's run, if it knows of that server.
SELECT start FROM boards_databaserun
WHERE start = (SELECT boards_run_start()) AND %(server)s = ANY (index_names)

-- name: note_servers
-- In: names. See `DatabaseRun`.
UPDATE boards_databaserun
SET start = start + (index_names <> '{}' AND NOT index_names && %(names)s::text[])::int,
    index_names = %(names)s::text[]
WHERE start = (SELECT boards_run_start())
