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

-- name: keep_summary
-- In: board, previous, version. Adds the record that leads only the board's summary to a new version.
-- If the standings were damaged it adds none, so the board is counted again.
INSERT INTO scoring_outboxrecord (board_id, previous, version, player_count, due_at, projected, changes, replaced)
SELECT id, 0 - %(previous)s::bigint, %(version)s, player_count, now(), true,
       '\x80', '\x90' -- An empty map and an empty list in MessagePack.
FROM boards_board
WHERE id = %(board)s AND EXISTS (SELECT FROM boards_boardsummary WHERE board_id = %(board)s)
  AND NOT EXISTS (
      SELECT FROM scoring_drift WHERE board_id = %(board)s AND kind = 'standing' AND repaired_at IS NULL
  )
