-- name: unarchived
-- In: first, end (row IDs), endless (the schedule that is never archived), skew, limit.
-- Out: the names of seasons that are not archived and have an event in that range.
SELECT concat_ws(':', game.slug, mode.slug, season.slug)
FROM boards_season AS season
JOIN boards_mode AS mode ON mode.id = season.mode_id
JOIN boards_game AS game ON game.id = mode.game_id
WHERE season.state <> 'archived' AND season.has_scores AND season.every <> %(endless)s
  AND (
      SELECT true FROM scoring_event
      WHERE mode_id = season.mode_id AND received_at >= season.starts_at - %(skew)s
        AND id >= %(first)s AND id < %(end)s AND season.slug = ANY (seasons)
      ORDER BY received_at LIMIT 1
  )
ORDER BY season.starts_at, season.id LIMIT %(limit)s

-- name: count
SELECT count(*) FROM scoring_event WHERE id >= %(first)s AND id < %(end)s

-- name: last_player
SELECT max(player_id) FROM scoring_event WHERE id >= %(first)s AND id < %(end)s

-- name: analyze
ANALYZE {table}

-- name: stop_vacuum
-- Autovacuum takes a second to give way, so make it do that before the event log is locked.
LOCK {table} IN SHARE UPDATE EXCLUSIVE MODE

-- name: lock_log
LOCK ONLY scoring_storedevent IN ACCESS EXCLUSIVE MODE

-- name: drop
DROP TABLE {table}
