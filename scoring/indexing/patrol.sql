-- name: next_boards
-- In: after, limit. Out: row ID and layouts, of boards that may have an index.
SELECT board.id, layouts
FROM boards_board AS board JOIN boards_season AS season ON season.id = board.season_id
WHERE board.id > %(after)s AND has_index AND version > 0 AND season.state <> 'archived'
ORDER BY board.id LIMIT %(limit)s
