-- name: standings
-- In: wanted, a JSON list of {player, season}. Out: those players' standings in those seasons.
SELECT player_id, season_id, (SELECT scope FROM boards_board WHERE id = board_id), country, member,
       columns, achieved_at, event_id, moved, metadata, state, lineup
FROM json_to_recordset(%(wanted)s::json) AS wanted (player bigint, season bigint),
LATERAL (
    SELECT * FROM boards_standing WHERE player_id = player AND season_id = season OFFSET 0
) AS standing

-- name: write_standings
INSERT INTO boards_standing (
    player_id, season_id, board_id, columns, achieved_at, event_id, moved, metadata, state,
    lineup, country, member
)
SELECT player, season, board, columns, at, event, moved, metadata, state, lineup, country,
       decode(member, 'base64')
FROM json_to_recordset(%(standings)s::json) AS sent (
    player bigint, season bigint, board bigint, columns bigint[], at timestamptz, event text,
    moved boolean, metadata text, state bigint[], lineup bigint[], country text, member text
)
ON CONFLICT (player_id, season_id, board_id) DO UPDATE SET
    columns = excluded.columns, achieved_at = excluded.achieved_at, event_id = excluded.event_id,
    moved = excluded.moved, metadata = excluded.metadata, state = excluded.state,
    lineup = excluded.lineup, country = excluded.country, member = excluded.member

-- name: remove_standings
DELETE FROM boards_standing
WHERE ctid = ANY (ARRAY(
    SELECT (
        SELECT ctid FROM boards_standing
        WHERE player_id = player AND season_id = season AND board_id = board
    )
    FROM json_to_recordset(%(standings)s::json) AS sent (player bigint, season bigint, board bigint)
))

-- name: countries_left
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
