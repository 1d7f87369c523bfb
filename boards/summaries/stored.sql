-- name: one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: by_index
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)

-- name: states
-- In: boards, a JSON list of row IDs. Out: the fields of `BoardState`, for those that exist.
SELECT board.id, board.version, board.player_count, (SELECT boards_run_start()),
       mode.game_id, season.id, board.scope, season.is_sealed,
       jsonb_array_length(mode.rules -> 'tiebreaks'), mode.rules ->> 'ranking',
       (SELECT true FROM scoring_drift
        WHERE board_id = board.id AND kind = 'standing' AND repaired_at IS NULL) IS TRUE,
       summary.version, summary.rested_at
FROM boards_board AS board
CROSS JOIN LATERAL (SELECT * FROM boards_season WHERE id = board.season_id LIMIT 1) AS season
CROSS JOIN LATERAL (SELECT * FROM boards_mode WHERE id = season.mode_id LIMIT 1) AS mode
LEFT JOIN LATERAL (SELECT * FROM boards_boardsummary WHERE board_id = board.id LIMIT 1) AS summary ON true
WHERE board.id = ANY (ARRAY(SELECT json_array_elements_text(%(boards)s::json)::bigint))

-- name: content
SELECT content FROM boards_boardsummary WHERE board_id = %(board)s AND content IS NOT NULL

-- name: player_ids
-- In: players, a JSON list of row IDs. Out: row ID and ID, of those who have not been erased.
SELECT id, external_id FROM boards_participant
WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(players)s::json)::bigint))
  AND external_id IS NOT NULL

-- name: row_ids
-- In: game, kind, players (a JSON list of IDs). Out: ID and row ID, of those who exist.
SELECT asked, player.id
FROM json_array_elements_text(%(players)s::json) AS asked,
LATERAL (
    SELECT id FROM boards_participant
    WHERE game_id = %(game)s AND kind = %(kind)s AND external_id = asked COLLATE "C" LIMIT 1
) AS player

-- name: records
-- A rebuild's record has a negative `previous`: see `OutboxRecord`.
SELECT abs(previous), version, changes, replaced FROM scoring_outboxrecord
WHERE board_id = %(board)s AND version > %(version)s
ORDER BY version LIMIT %(limit)s

-- name: tie_counts
-- In: board, ties (a JSON list). Out: tie and player count, of those that have any players.
SELECT saved.*
FROM json_array_elements_text(%(ties)s::json) AS asked,
LATERAL (
    SELECT tie, player_count FROM boards_tiecount
    WHERE board_id = %(board)s AND tie = decode(asked, 'base64') LIMIT 1
) AS saved

-- name: save_ties
-- In: board, ties (a JSON list of [tie, player count]).
WITH sent AS (
    SELECT decode(pair ->> 0, 'base64') AS tie, (pair ->> 1)::bigint AS player_count
    FROM json_array_elements(%(ties)s::json) AS pair
), emptied AS (
    DELETE FROM boards_tiecount
    WHERE board_id = %(board)s AND tie = ANY (ARRAY(SELECT tie FROM sent WHERE player_count <= 0))
)
INSERT INTO boards_tiecount (board_id, tie, player_count)
SELECT %(board)s, tie, player_count FROM sent WHERE player_count > 0
ON CONFLICT (board_id, tie) DO UPDATE SET player_count = excluded.player_count

-- name: save
UPDATE boards_boardsummary SET version = %(version)s, content = %(content)s, is_worn = %(worn)s
WHERE board_id = %(board)s
