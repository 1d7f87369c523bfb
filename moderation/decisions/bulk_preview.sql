-- name: modes_played
-- In: players, a JSON list of row IDs. Out: mode and player.
SELECT DISTINCT mode_id, player_id FROM scoring_played
WHERE player_id = ANY (ARRAY(SELECT json_array_elements_text(%(players)s::json)::bigint))
ORDER BY mode_id, player_id
