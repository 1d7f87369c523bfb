-- name: teams
-- In: teams, a JSON list of {game, team, season}; as_writer.
-- Out: for each team, in order: its row ID, name and standing, with nulls for what it lacks.
--
-- A rename is passed on only to modes in which the team has a standing. So the writer of a first
-- standing locks the name, and a rename waits until that standing can be seen.
SELECT team.id,
       CASE WHEN standing.member IS NOT NULL OR NOT %(as_writer)s THEN team.name
            ELSE (SELECT name FROM boards_team WHERE id = team.id FOR SHARE) END,
       member, moved, event_id, state, address
FROM ROWS FROM (json_to_recordset(%(teams)s::json) AS (game bigint, team text, season bigint))
    WITH ORDINALITY AS asked (game, team_id, season, place)
LEFT JOIN LATERAL (
    SELECT id, name FROM boards_team WHERE game_id = game AND external_id = team_id LIMIT 1
) AS team ON true
LEFT JOIN LATERAL (
    SELECT *, ctid::text AS address FROM boards_standing
    WHERE player_id = team.id AND season_id = season LIMIT 1
) AS standing ON true
ORDER BY place

-- name: add_teams
-- In: teams, as above. The rows are sorted, since other modes' writers may be adding them too.
INSERT INTO boards_team (game_id, external_id)
SELECT DISTINCT game, team
FROM json_to_recordset(%(teams)s::json) AS asked (game bigint, team text)
WHERE (SELECT true FROM boards_team WHERE game_id = game AND external_id = team) IS NULL
ORDER BY game, team
ON CONFLICT DO NOTHING

-- name: best
-- In: rosters, a JSON list of {key, season, scope, players, most}.
-- Out: key and the fields of `Share`: for those players or, if that is null, for the `most` best.
SELECT key, share.*
FROM json_to_recordset(%(rosters)s::json)
    AS asked (key int, season bigint, scope text, players bigint[], most int)
CROSS JOIN LATERAL (
    SELECT id FROM boards_board WHERE season_id = asked.season AND scope = asked.scope LIMIT 1
) AS board
CROSS JOIN LATERAL (
    (
        SELECT sort_key, player_id, columns, achieved_at
        -- Given `=`, the planner expects a board of the average size, and may scan the table.
        FROM {{standings}} AS standing WHERE players IS NULL AND board_id BETWEEN board.id AND board.id
        ORDER BY 1, 2 LIMIT most
    )
    UNION ALL
    SELECT sort_key, player_id, columns, achieved_at
    FROM unnest(players) AS player,
    LATERAL (
        SELECT * FROM {{standings}} AS standing
        WHERE player_id = player AND season_id = asked.season AND board_id + 0 = board.id LIMIT 1
    ) AS standing
) AS share

-- name: sum
-- In: rosters, a JSON list of {key, season, scope, movers}.
-- Out: for each roster that has other members: key, and those members added up as one `Share`.
SELECT key, ''::bytea, 0, sums, latest
FROM json_to_recordset(%(rosters)s::json)
    AS asked (key int, season bigint, scope text, movers bigint[])
CROSS JOIN LATERAL (
    SELECT id FROM boards_board WHERE season_id = asked.season AND scope = asked.scope LIMIT 1
) AS board
CROSS JOIN LATERAL (
    SELECT array_remove(
               ARRAY[sum(columns[1]), sum(columns[2]), sum(columns[3]), sum(columns[4]), sum(columns[5])],
               NULL
           ) AS sums,
           max(achieved_at) AS latest
    FROM (
        SELECT columns, achieved_at FROM {{standings}} AS standing
        WHERE board_id BETWEEN board.id AND board.id AND player_id NOT IN (SELECT unnest(movers))
        OFFSET 0
    ) AS standing
) AS others
WHERE latest IS NOT NULL
