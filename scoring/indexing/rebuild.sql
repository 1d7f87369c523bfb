-- name: note_layout
UPDATE boards_board SET layouts = layouts || %(layout)s::text
WHERE id = %(board)s AND %(layout)s::text <> ALL (layouts)

-- name: forget_layout
UPDATE boards_board SET layouts = array_remove(layouts, %(layout)s::text) WHERE id = %(board)s

-- name: layouts
SELECT unnest(layouts) FROM boards_board WHERE id = %(board)s

-- name: members
-- The worst come first, because Redis inserts a new first member without a search.
SELECT member FROM boards_standing WHERE board_id = %(board)s ORDER BY member DESC
