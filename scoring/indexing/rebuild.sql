-- name: note_layout
UPDATE boards_board SET layouts = layouts || %(layout)s::text WHERE id = %(board)s

-- name: forget_layout
UPDATE boards_board SET layouts = array_remove(layouts, %(layout)s::text) WHERE id = %(board)s

-- name: layouts
SELECT unnest(layouts) FROM boards_board WHERE id = %(board)s

-- name: one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY

-- name: members
COPY (SELECT member FROM boards_standing WHERE board_id = %s ORDER BY member DESC)
TO STDOUT (FORMAT BINARY)
