-- name: note_sweep
-- In: swept_at, freshness. It does not wait for the standby with the row locked.
INSERT INTO regions_lastsweep AS old (id, swept_at, freshness)
SELECT 1, %(swept_at)s, %(freshness)s FROM set_config('synchronous_commit', 'local', true)
ON CONFLICT (id) DO UPDATE SET swept_at = excluded.swept_at, freshness = excluded.freshness
WHERE old.swept_at < excluded.swept_at
