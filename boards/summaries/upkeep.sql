-- name: want
-- In: boards, a JSON list of row IDs. It looks first, as an insert would wait for a count's commit.
INSERT INTO boards_boardsummary (board_id, version)
SELECT id, version FROM boards_board AS board
WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(boards)s::json)::bigint))
  AND (SELECT true FROM boards_boardsummary WHERE board_id = board.id) IS NULL
ON CONFLICT DO NOTHING

-- name: drop_unneeded
-- A board that is read from its final results needs no summary, and nor does a deleted one.
WITH dropped AS (
    DELETE FROM boards_boardsummary AS summary
    WHERE (
        SELECT state = 'archived' OR (state = 'finalized' AND has_erasures) FROM boards_season
        WHERE id = (SELECT season_id FROM boards_board WHERE id = summary.board_id)
    ) IS NOT FALSE
    RETURNING board_id
)
DELETE FROM boards_tiecount WHERE board_id = ANY (ARRAY(SELECT board_id FROM dropped))

-- name: owed
-- In: size, age. Out: the boards to count or fold, smallest first. A board whose version has risen
-- with no record is among them.
SELECT board.id
FROM boards_boardsummary AS summary,
LATERAL (SELECT * FROM boards_board WHERE id = summary.board_id LIMIT 1) AS board
WHERE content IS NULL OR (is_worn AND rested_at <= now()) OR (
    board.version <> summary.version AND (
        SELECT min(previous) IS DISTINCT FROM summary.version
            OR sum(octet_length(changes)) >= %(size)s OR min(due_at) < now() - %(age)s
        FROM scoring_outboxrecord WHERE board_id = board.id AND version > summary.version
    )
)
ORDER BY board.player_count

-- name: discard
UPDATE boards_boardsummary SET version = %(version)s, content = NULL WHERE board_id = %(board)s

-- name: rest
UPDATE boards_boardsummary SET rested_at = clock_timestamp() + make_interval(secs => %(seconds)s)
WHERE board_id = %(board)s

-- name: for_counting
-- One process sorts, which leaves the other cores to scores and reads.
SELECT set_config('enable_seqscan', 'on', true), set_config('work_mem', '128MB', true),
       set_config('max_parallel_workers_per_gather', '0', true),
       set_config('statement_timeout', '0', true)

-- name: after_counting
SELECT set_config('enable_seqscan', 'off', true)

-- name: well_formed
-- In: board, key (a sort key's length). A damaged member is left out, as it is of the index.
SELECT member FROM boards_standing
WHERE board_id = %(board)s AND position('\x00'::bytea IN substr(member, %(key)s::int + 1)) > 0

-- name: members
-- In: those of `well_formed`, first, step.
-- Out: how many are ahead, and the member: of the first ones, of one in every `step`, and of the last.
SELECT ahead, member
FROM (
    SELECT row_number() OVER sorted - 1 AS ahead, member, lead(false, 1, true) OVER sorted AS is_last
    FROM ({{well_formed}}) AS standing
    WINDOW sorted AS (ORDER BY member ROWS CURRENT ROW)
) AS ranked
WHERE ahead < %(first)s OR mod(ahead, %(step)s) = 0 OR is_last
ORDER BY ahead

-- name: drop_ties
DELETE FROM boards_tiecount WHERE board_id = %(board)s

-- name: count_ties
-- In: those of `well_formed`, tie (its length).
INSERT INTO boards_tiecount (board_id, tie, player_count)
SELECT %(board)s, substr(member, 1, %(tie)s::int), count(*) FROM ({{well_formed}}) AS standing
GROUP BY 2 ORDER BY 2

-- name: ties
-- In: board, step. Out: how many are ahead, and the tie: of one in every `step`, and of the last.
SELECT ahead, tie
FROM (
    SELECT row_number() OVER sorted - 1 AS ahead, tie, lead(false, 1, true) OVER sorted AS is_last
    FROM boards_tiecount WHERE board_id = %(board)s
    WINDOW sorted AS (ORDER BY tie ROWS CURRENT ROW)
) AS ranked
WHERE mod(ahead, %(step)s) = 0 OR is_last
ORDER BY ahead
