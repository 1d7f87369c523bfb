-- name: names
-- Out: the two settings by which a standby names itself to its primary.
SELECT current_setting('primary_conninfo'), current_setting('cluster_name')

-- name: may_promote
SELECT has_function_privilege('pg_promote(boolean, integer)', 'EXECUTE')

-- name: promote
-- All of the log that has been received is replayed first.
SELECT pg_promote(wait => true, wait_seconds => 300)
