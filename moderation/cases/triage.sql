-- name: stakes
-- In: cases, a JSON list of row IDs.
-- Out: case, season ID, a held event's columns, the player's global standing there, and a time. There
-- is a row for each unsealed season of each recent held event, and for each live global standing.
WITH asked AS (
    SELECT id, mode_id, player_id FROM moderation_case
    WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(cases)s::json)::bigint))
), standings AS MATERIALIZED (
    SELECT asked.id, season.slug::text, standing.columns, standing.achieved_at
    FROM asked
    JOIN boards_season AS season ON season.mode_id = asked.mode_id AND NOT season.is_sealed
    JOIN boards_board AS board ON board.season_id = season.id AND board.scope = 'global'
    CROSS JOIN LATERAL (
        SELECT * FROM boards_standing
        WHERE player_id = asked.player_id AND season_id = season.id AND board_id = board.id LIMIT 1
    ) AS standing
)
SELECT id, slug, NULL, columns, achieved_at FROM standings
UNION ALL
SELECT asked.id, season, event.columns, standings.columns, event.achieved_at
FROM asked
CROSS JOIN LATERAL (
    SELECT event_id FROM moderation_hold WHERE case_id = asked.id ORDER BY event_id + 0 DESC LIMIT 20
) AS hold
CROSS JOIN LATERAL (SELECT * FROM scoring_event WHERE id = hold.event_id LIMIT 1) AS event
CROSS JOIN unnest(event.seasons) AS season
LEFT JOIN standings ON standings.id = asked.id AND standings.slug = season

-- name: record
-- In: verdicts, a JSON list of [case, version, is urgent]. A case that has changed is done again.
UPDATE moderation_case SET is_urgent = (verdict ->> 2)::boolean
FROM json_array_elements(%(verdicts)s::json) AS verdict
WHERE id = (
    SELECT id FROM moderation_case
    WHERE id = (verdict ->> 0)::bigint AND version = (verdict ->> 1)::int AND is_urgent IS NULL
    FOR UPDATE SKIP LOCKED
)
