-- name: of_standings
-- In: boards (an array of row IDs). Out: the ranks of each, in the order asked.
SELECT ARRAY(
    -- With `=`, the planner would assume a board of average size and scan the table.
    SELECT {{shared_rank}} FROM boards_standing WHERE board_id BETWEEN board AND board ORDER BY 1
)
FROM unnest(%(boards)s::bigint[]) WITH ORDINALITY AS asked (board, number) ORDER BY number

-- name: in_revision
FROM boards_finalentry
WHERE board_id = board AND revision = (SELECT boards_entries_revision(board, %(revision)s))

-- name: of_results
-- In: boards, revision. Out: each board and its ranks.
SELECT board, ARRAY(SELECT shared_rank {{in_revision}} ORDER BY place)
FROM unnest(%(boards)s::bigint[]) AS board

-- name: at_place
SELECT (SELECT shared_rank {{in_revision}} AND place = %(place)s)
FROM (SELECT %(board)s::bigint) AS asked (board)
