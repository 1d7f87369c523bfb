-- name: original_of_first_release
-- Release 0.1.0 recorded no location, but a run's name has the server's start time and then two
-- object IDs. Out: that of the original database, if this server has run since before the backup.
SELECT split_part(name, '-', 3)::bigint FROM boards_databaserun
WHERE name ^@ (extract(epoch FROM pg_postmaster_start_time()) || '-')
  AND split_part(name, '-', 3) <> (SELECT oid::text FROM pg_database WHERE datname = current_database())
ORDER BY start DESC LIMIT 1
