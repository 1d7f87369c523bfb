-- name: revisions
-- In: modes, a JSON list of row IDs.
SELECT id, uid, revision FROM boards_mode
WHERE id = ANY (ARRAY(SELECT json_array_elements_text(%(modes)s::json)::bigint))
