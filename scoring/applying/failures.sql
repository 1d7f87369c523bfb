-- name: oldest
SELECT min(id) FROM scoring_inboxitem
WHERE mode_id = %(mode)s AND (retry_at IS NULL OR retry_at <= now())

-- name: failure_counts
-- In: mode, item, reason. Out: the item's player, whether they have an event set aside in the mode,
-- and how many players have such an event, in the mode and in all modes. There is no row if the
-- item has no event to count, or if it is needed to take an erased player off the boards.
WITH aside AS (
    SELECT DISTINCT mode_id, (SELECT player_id FROM scoring_event WHERE id = event_id) AS player_id
    FROM scoring_outcome WHERE status <> 'rejected' AND reason = %(reason)s
)
SELECT player_id,
       EXISTS (SELECT FROM aside WHERE mode_id = item.mode_id AND player_id = item.player_id),
       (SELECT count(*) FROM aside WHERE mode_id = item.mode_id),
       (SELECT count(*) FROM aside)
FROM scoring_inboxitem AS item
WHERE mode_id = %(mode)s AND id = %(item)s AND {{is_due}}
  AND (SELECT external_id FROM boards_player WHERE id = item.player_id) IS NOT NULL

-- name: is_due
event_id IS NOT NULL
AND (SELECT status FROM scoring_outcome WHERE event_id = item.event_id)
    IS NOT DISTINCT FROM CASE WHEN id <> event_id THEN 'verified' END

-- name: take_events
-- In: mode, item, player, limit. Removes the item and the player's next. Out: their events.
DELETE FROM scoring_inboxitem
WHERE mode_id = %(mode)s AND id = ANY (ARRAY(
    SELECT id FROM scoring_inboxitem AS item
    WHERE mode_id = %(mode)s AND id >= %(item)s AND player_id = %(player)s AND {{is_due}}
    ORDER BY id LIMIT %(limit)s
))
RETURNING event_id

-- name: postpone
UPDATE scoring_inboxitem SET retry_at = now() + make_interval(secs => %(seconds)s)
WHERE mode_id = %(mode)s AND id = %(item)s
