-- name: database_run
SELECT name FROM scoring_database_run

-- name: noted_run
-- In: server. Out: the database's present run, if that run has recorded this Redis server.
SELECT start FROM boards_databaserun
WHERE start = (SELECT boards_run_start()) AND %(server)s = ANY (index_names)

-- name: note_servers
-- In: names. See `DatabaseRun`.
UPDATE boards_databaserun
SET start = start + (index_names <> '{}' AND NOT index_names && %(names)s::text[])::int,
    index_names = %(names)s::text[]
WHERE start = (SELECT boards_run_start())

-- name: standings
-- In: board, kind, wanted (a JSON list of [ID, row ID], where only the erased have a row ID).
-- Out: for each, in order, the player's row ID and their member, or nulls.
WITH board AS MATERIALIZED (
    SELECT season_id, game_id
    FROM boards_board AS board
    JOIN boards_season AS season ON season.id = board.season_id
    JOIN boards_mode AS mode ON mode.id = season.mode_id
    WHERE board.id = %(board)s
)
SELECT player, (
    SELECT member FROM boards_standing
    WHERE player_id = player AND season_id = (SELECT season_id FROM board)
      AND board_id + 0 = %(board)s
)
FROM (
    SELECT place, coalesce((named ->> 1)::bigint, (
        SELECT id FROM boards_participant
        WHERE game_id = (SELECT game_id FROM board) AND kind = %(kind)s
          AND external_id = (named ->> 0) COLLATE "C"
    )) AS player
    FROM json_array_elements(%(wanted)s::json) WITH ORDINALITY AS wanted (named, place)
    OFFSET 0
) AS found
ORDER BY place
