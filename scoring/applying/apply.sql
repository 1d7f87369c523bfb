-- name: take
-- In: mode, limit. Removes the oldest items that are due. Out: the fields of `Item`.
WITH taken AS (
    DELETE FROM scoring_inboxitem
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM scoring_inboxitem
        WHERE mode_id = %(mode)s AND (retry_at IS NULL OR retry_at <= now())
        ORDER BY id LIMIT %(limit)s
    ))
    RETURNING id, player_id, due_at, is_event, is_awaited
)
SELECT taken.id, taken.player_id, taken.due_at, taken.is_awaited,
       player.external_id, player.visibility, player.country, player.name,
       event.external_id, event.columns, event.achieved_at, coalesce(event.seasons, '{}'),
       event.scope
FROM taken
CROSS JOIN LATERAL (SELECT * FROM boards_player WHERE id = taken.player_id LIMIT 1) AS player
LEFT JOIN LATERAL (
    SELECT * FROM scoring_event WHERE taken.is_event AND id = taken.id LIMIT 1
) AS event ON true

-- name: standings
-- In: wanted, a JSON list of {player, season}. Out: those players' standings in those seasons.
SELECT player_id, season_id, (SELECT scope FROM boards_board WHERE id = board_id), country, member,
       columns, achieved_at, event_id, moved
FROM json_to_recordset(%(wanted)s::json) AS wanted (player bigint, season bigint),
LATERAL (
    SELECT * FROM boards_standing WHERE player_id = player AND season_id = season OFFSET 0
) AS standing

-- name: all_standings
-- In: mode, players (a JSON list of row IDs). Out: as above, for every season of the mode.
SELECT player_id, season_id, (SELECT scope FROM boards_board WHERE id = board_id), country, member,
       columns, achieved_at, event_id, moved
FROM json_array_elements_text(%(players)s::json) AS player,
LATERAL (SELECT * FROM boards_standing WHERE player_id = player::bigint OFFSET 0) AS standing
WHERE season_id IN (SELECT id FROM boards_season WHERE mode_id = %(mode)s)

-- name: write_standings
INSERT INTO boards_standing (
    player_id, season_id, board_id, columns, achieved_at, event_id, moved, country, member
)
SELECT player, season, board, columns, at, event, moved, country, decode(member, 'base64')
FROM json_to_recordset(%(standings)s::json) AS sent (
    player bigint, season bigint, board bigint, columns bigint[], at timestamptz, event text,
    moved boolean, country text, member text
)
ON CONFLICT (player_id, season_id, board_id) DO UPDATE SET
    columns = excluded.columns, achieved_at = excluded.achieved_at, event_id = excluded.event_id,
    moved = excluded.moved, country = excluded.country, member = excluded.member

-- name: remove_standings
DELETE FROM boards_standing
WHERE ctid = ANY (ARRAY(
    SELECT (
        SELECT ctid FROM boards_standing
        WHERE player_id = player AND season_id = season AND board_id = board
    )
    FROM json_to_recordset(%(standings)s::json) AS sent (player bigint, season bigint, board bigint)
))

-- name: count_events
-- In: seasons, a JSON list of [row ID, how many more events it has had].
UPDATE boards_board SET event_count = event_count + (counted ->> 1)::bigint
FROM json_array_elements(%(seasons)s::json) AS counted
WHERE id = (
    SELECT id FROM boards_board WHERE season_id = (counted ->> 0)::bigint AND scope = 'global'
)
