-- name: standings
-- In: game, season, board, ids (a JSON list of player IDs). Out: row ID and member, in that order.
SELECT standing.player_id, standing.member
FROM json_array_elements_text(%(ids)s::json) WITH ORDINALITY AS asked (named, place),
LATERAL (
    SELECT player_id, member FROM boards_standing
    WHERE player_id = (SELECT id FROM boards_player WHERE game_id = %(game)s AND external_id = named)
      AND season_id = %(season)s AND board_id + 0 = %(board)s
    LIMIT 1
) AS standing
ORDER BY place
