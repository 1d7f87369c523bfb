-- name: standings
-- In: season, players (a JSON list of row IDs). Out: player, board, and the fields of `_Row`.
SELECT player_id, board_id, member, moved, state, event_id FROM boards_standing
WHERE player_id = ANY (ARRAY(SELECT json_array_elements_text(%(players)s::json)::bigint))
  AND season_id = %(season)s

-- name: scopes
SELECT id, scope::text FROM boards_board
WHERE id = ANY (%(boards)s::bigint[]) AND season_id + 0 = %(season)s
