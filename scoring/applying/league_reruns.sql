-- name: owe
-- In: mode, players (a JSON list of row IDs), sealed (an array of season IDs).
WITH closed AS MATERIALIZED (
    SELECT id FROM boards_season JOIN boards_leagueseason ON season_id = id
    WHERE mode_id = %(mode)s AND state NOT IN ('scheduled', 'open')
      AND (NOT is_sealed OR slug = ANY (%(sealed)s::text[]))
)
INSERT INTO boards_rolloverrerun (season_id, player_id)
SELECT closed.id, player::bigint
FROM closed, json_array_elements_text(%(players)s::json) AS player
WHERE (SELECT true FROM boards_placement
       WHERE player_id = player::bigint AND season_id + 0 = closed.id)
