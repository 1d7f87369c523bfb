-- name: player_details
-- In: players, a JSON list of row IDs. Out: row ID, whether banned, and the rest of `Identity.of`.
SELECT id, (SELECT true FROM boards_exclusion WHERE player_id = player.id AND is_active LIMIT 1) IS TRUE,
       external_id, visibility, country, name
FROM boards_participant AS player
WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(players)s::json)::bigint))

-- name: former_countries
-- In: joining, a JSON list of [player, season]. Out: those, and the country at the season's end
-- or else the first one since, for players who have left it.
-- An import of a past season says nothing of when they moved.
SELECT (pair ->> 0)::bigint, season.id, former.country
FROM json_array_elements(%(joining)s::json) AS pair,
LATERAL (SELECT * FROM boards_season WHERE id = (pair ->> 1)::bigint AND NOT backfilled LIMIT 1) AS season,
LATERAL (
    SELECT country FROM boards_formercountry
    WHERE player_id = (pair ->> 0)::bigint AND left_at >= season.ends_at AND country IS NOT NULL
    ORDER BY left_at, id LIMIT 1
) AS former
