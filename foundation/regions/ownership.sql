-- name: read_state
-- Out: the epoch, its owner and its standby; whether this is a standby; the standbys that commits
-- wait for; the time of the last sweep and, on a standby, what it found.
SELECT coalesce(epoch.number, 0), coalesce(epoch.owner, ''), coalesce(epoch.standby, ''),
       pg_is_in_recovery(), current_setting('synchronous_standby_names'),
       sweep.swept_at, CASE WHEN pg_is_in_recovery() THEN sweep.freshness END
FROM (SELECT) AS one
LEFT JOIN (SELECT * FROM regions_epoch ORDER BY number DESC LIMIT 1) AS epoch ON true
LEFT JOIN regions_lastsweep AS sweep ON true

-- name: record
-- In: epoch, owner, standby.
INSERT INTO regions_epoch AS old (number, owner, standby, began_at)
SELECT %(epoch)s, %(owner)s, %(standby)s, now() FROM set_config('synchronous_commit', 'local', true)
ON CONFLICT (number) DO UPDATE SET owner = excluded.owner, standby = excluded.standby
WHERE old.owner COLLATE "C" < excluded.owner

-- name: name_standby
-- In: epoch, standby. Once the standby has this row, it has all that was acknowledged before it.
UPDATE regions_epoch SET standby = %(standby)s
FROM set_config('synchronous_commit', 'local', true) WHERE number = %(epoch)s

-- name: marker
-- Only a transaction that has written to the log waits for a standby. A message does so, and
-- locks no row for which other processes would queue.
SELECT current_setting('synchronous_standby_names'),
       set_config('synchronous_commit', 'on', true),
       set_config('client_min_messages', 'warning', true),
       pg_logical_emit_message(true, 'flowrank', '')
