-- name: load
-- In: wanted, a JSON list of {player, season}. Out: those players' standings in those seasons.
SELECT player_id, season_id, (SELECT scope FROM boards_board WHERE id = board_id),
       member, moved, event_id, state
FROM json_to_recordset(%(wanted)s::json) AS wanted (player bigint, season bigint),
LATERAL (
    SELECT * FROM boards_standing WHERE player_id = player AND season_id = season OFFSET 0
) AS standing

-- name: write
-- In: standings, a JSON list of `_Row`.
INSERT INTO boards_standing (player_id, season_id, board_id, member, moved, event_id, state)
SELECT player, season, board, decode(member, 'base64'), is_nonzero, event, state
FROM json_to_recordset(%(standings)s::json) AS sent (
    player bigint, season bigint, board bigint, member text, is_nonzero boolean, event text,
    state bigint[]
)
ON CONFLICT (player_id, season_id, board_id) DO UPDATE SET
    member = excluded.member, moved = excluded.moved, event_id = excluded.event_id,
    state = excluded.state

-- name: remove
DELETE FROM boards_standing
WHERE ctid = ANY (ARRAY(
    SELECT (
        SELECT ctid FROM boards_standing
        WHERE player_id = player AND season_id = season AND board_id = board
    )
    FROM json_to_recordset(%(standings)s::json) AS sent (player bigint, season bigint, board bigint)
))

-- name: owe_redraws
-- In: players (a JSON list of [mode, player]), due_at.
INSERT INTO scoring_inboxitem (mode_id, id, player_id, due_at)
SELECT (pair ->> 0)::bigint, nextval('scoring_event_id_seq'), (pair ->> 1)::bigint, %(due_at)s
FROM json_array_elements(%(players)s::json) AS pair

-- name: player_details
-- In: players, a JSON list of row IDs. Out: row ID, whether banned, and the rest of `Identity.of`.
SELECT id, (SELECT true FROM boards_exclusion WHERE player_id = player.id AND is_active LIMIT 1) IS TRUE,
       external_id, visibility, country, name
FROM boards_participant AS player
WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(players)s::json)::bigint))

-- name: former_countries
-- In: joining, a JSON list of [player, season]. Out: player, season, and the player's country at
-- the season's end (or their first since), if they have left that country. Backfilled seasons are
-- skipped, because an import does not say when a player moved.
SELECT (pair ->> 0)::bigint, season.id, former.country
FROM json_array_elements(%(joining)s::json) AS pair,
LATERAL (SELECT * FROM boards_season WHERE id = (pair ->> 1)::bigint AND NOT backfilled LIMIT 1) AS season,
LATERAL (
    SELECT country FROM boards_formercountry
    WHERE player_id = (pair ->> 0)::bigint AND left_at >= season.ends_at AND country IS NOT NULL
    ORDER BY left_at, id LIMIT 1
) AS former
