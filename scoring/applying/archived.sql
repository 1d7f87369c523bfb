-- name: store
-- In: season, standings (a JSON list of [player, board, moved, member]).
INSERT INTO boards_standing (player_id, season_id, board_id, moved, member)
SELECT (sent ->> 0)::bigint, %(season)s, (sent ->> 1)::int, (sent ->> 2)::boolean,
       decode(sent ->> 3, 'base64')
FROM json_array_elements(%(standings)s::json) AS sent
