-- name: add_kind
-- `has_index` keeps its values and its indexes. From now on it is set when a board is made.
ALTER TABLE boards_board
    ADD kind text NOT NULL DEFAULT 'custom',
    ALTER has_index DROP EXPRESSION,
    ALTER has_index SET NOT NULL

-- name: fill_kind
-- In: first, last. These are the names that release 0.1.0 reserved.
UPDATE boards_board SET kind = reserved.kind
FROM (
    VALUES ('global', 'global'), ('teams', 'teams'),
           ('country-%%', 'country'), ('league-%%', 'group'), ('team-%%', 'roster')
) AS reserved (pattern, kind)
WHERE id BETWEEN %(first)s AND %(last)s AND scope LIKE pattern
