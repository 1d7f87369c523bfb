-- name: take
-- In: modes (a JSON list), limit. Removes each mode's oldest items that are due.
-- Out: the item, its player's profile, then the fields of `_Event`.
WITH taken AS (
    DELETE FROM scoring_inboxitem
    WHERE ctid = ANY (ARRAY(
        SELECT item.ctid
        FROM json_array_elements_text(%(modes)s::json) AS mode,
        LATERAL (
            SELECT ctid FROM scoring_inboxitem
            WHERE mode_id = mode::bigint AND (retry_at IS NULL OR retry_at <= now())
            ORDER BY id LIMIT %(limit)s
        ) AS item
    ))
    RETURNING id, mode_id, player_id, due_at, is_awaited, recount, event_id
)
SELECT taken.id, taken.mode_id, taken.recount,
       bans.is_active IS TRUE, player.external_id, player.visibility, player.country, player.name,
       taken.player_id, taken.due_at, taken.is_awaited,
       event.id, event.external_id, event.columns, event.achieved_at, event.seasons, event.scope,
       event.metadata, event.team_id,
       (SELECT status FROM scoring_outcome WHERE event_id = event.id), bans.covers IS TRUE
FROM taken
CROSS JOIN LATERAL (SELECT * FROM boards_participant WHERE id = taken.player_id LIMIT 1) AS player
LEFT JOIN LATERAL (SELECT * FROM scoring_event WHERE id = taken.event_id LIMIT 1) AS event ON true
CROSS JOIN LATERAL (
    SELECT bool_or(is_active) AS is_active,
           bool_or(event.achieved_at <@ tstzrange(starts_at, ends_at)) AS covers
    FROM boards_exclusion WHERE player_id = taken.player_id
) AS bans

-- name: count_events
-- In: seasons, a JSON list of [row ID, how many more events it has had].
UPDATE boards_board SET event_count = event_count + (counted ->> 1)::bigint
FROM json_array_elements(%(seasons)s::json) AS counted
WHERE id = (
    SELECT id FROM boards_board WHERE season_id = (counted ->> 0)::bigint AND scope = 'global'
)

-- name: archived_boards
-- In: modes, players (a JSON list of row IDs). Out: the archived boards that show any of them.
-- An archive reads each player's present name, so a change only needs a new version of the board.
WITH archived AS MATERIALIZED (
    SELECT id FROM boards_season WHERE mode_id = ANY (%(modes)s::bigint[]) AND state = 'archived'
)
SELECT DISTINCT board_id
FROM json_array_elements_text(%(players)s::json) AS player,
LATERAL (SELECT board_id, season_id FROM boards_standing WHERE player_id = player::bigint OFFSET 0) AS s
WHERE EXISTS (SELECT FROM archived) AND (season_id IN (SELECT id FROM archived)) IS TRUE
