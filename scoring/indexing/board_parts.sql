-- name: block
-- The second key of the index `standings_by_board`.
(player_id >> 14)::int

-- name: in_part
-- A condition on standings. In: board, first and end (row IDs of players).
-- Adding 0 keeps the planner from the primary key, which has every board's standings together.
board_id = %(board)s
AND {{block}} BETWEEN (%(first)s::bigint >> 14)::int AND ((%(end)s::bigint - 1) >> 14)::int
AND player_id + 0 >= %(first)s::bigint AND player_id + 0 < %(end)s::bigint

-- name: from_first
FROM boards_standing WHERE board_id = %(board)s AND player_id + 0 >= %(first)s::bigint

-- name: next_player
-- In: board, first. Out: the lowest row ID from `first` on that has a standing, or null.
SELECT min(player_id + 0) {{from_first}} AND {{block}} = (
    SELECT {{block}} {{from_first}} AND {{block}} >= (%(first)s::bigint >> 14)::int ORDER BY 1 LIMIT 1
)
