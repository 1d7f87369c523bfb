-- name: backlogs
-- In: age, in seconds.
-- Out: for each mode whose work has waited that long, its game and ID, the item that is next in
-- line, and how many events and players wait.
SELECT game.slug, mode.slug, next.id,
       (SELECT sum(size) FROM scoring_inboxitem WHERE mode_id = mode.id)
FROM scoring_waiting_modes AS waiting
JOIN boards_mode AS mode ON mode.id = waiting.mode_id
JOIN boards_game AS game ON game.id = mode.game_id
CROSS JOIN LATERAL (
    SELECT id FROM scoring_inboxitem WHERE mode_id = mode.id AND retry_at IS NULL
    ORDER BY mode_id, id LIMIT 1
) AS next
WHERE waiting.due_at <= now() - make_interval(secs => %(age)s)
