-- name: set_visibility
-- In: game, hold_began_at, players (a JSON list of [player ID, visibility]). Out: a row a change.
-- A hidden player who is not known here yet is added, or their next event would show them.
INSERT INTO boards_player AS player (game_id, external_id, visibility)
SELECT %(game)s, listed ->> 0, listed ->> 1 FROM json_array_elements(%(players)s::json) AS listed
WHERE NOT EXISTS (
    SELECT FROM boards_player
    WHERE game_id = %(game)s AND external_id = listed ->> 0 AND visibility = listed ->> 1
)
ORDER BY (listed ->> 0) COLLATE "C"
ON CONFLICT (game_id, external_id) DO UPDATE SET visibility = excluded.visibility
WHERE (player.visibility_set_at >= %(hold_began_at)s) IS NOT TRUE
RETURNING true
