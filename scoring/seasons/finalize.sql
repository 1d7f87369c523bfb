-- name: make_room_to_sort
-- A million entries then sort in memory, and fifty million in one pass over disk.
SET LOCAL work_mem = '256MB'

-- name: copy_board
-- In: board, revision. Out: how many entries.
WITH copied AS (
    INSERT INTO boards_finalentry (
        board_id, revision, place, shared_rank, player_id, columns, achieved_at, country, metadata
    )
    SELECT board_id, %(revision)s, {{place}}, {{shared_rank}},
           player_id, columns, achieved_at, country, metadata
    FROM {{standings}} AS standing WHERE board_id = %(board)s
    RETURNING 1
)
SELECT count(*) FROM copied

-- name: copy_board_with_erasures
-- Like `copy_board`. Exact ties are ordered by player ID, which an erased player no longer has. So
-- players who tie exactly with an erased player keep their order from the revision before.
WITH copied AS (
    INSERT INTO boards_finalentry (
        board_id, revision, place, shared_rank, player_id, columns, achieved_at, country, metadata
    )
    SELECT %(board)s, %(revision)s, row_number() OVER (ORDER BY sort_key, kept_place, member), shared_rank,
           player_id, columns, achieved_at, country, metadata
    FROM (
        SELECT standing.*,
               -- A join would scan a board that is too new for statistics once for each entry.
               CASE WHEN bool_or(is_erased) OVER (PARTITION BY sort_key) THEN (
                   SELECT place FROM boards_finalentry
                   WHERE player_id = standing.player_id
                     AND board_id + 0 = %(board)s AND revision = %(revision)s - 1
               ) END AS kept_place
        FROM (
            SELECT *, {{shared_rank}} AS shared_rank FROM {{standings}} AS standing WHERE board_id = %(board)s
        ) AS standing
    ) AS standing
    RETURNING 1
)
SELECT count(*) FROM copied
