-- name: record
-- In: verdicts, a JSON list of [case, version, is urgent]. A case that has changed is done again.
UPDATE moderation_case SET is_urgent = (verdict ->> 2)::boolean
FROM json_array_elements(%(verdicts)s::json) AS verdict
WHERE id = (
    SELECT id FROM moderation_case
    WHERE id = (verdict ->> 0)::bigint AND version = (verdict ->> 1)::int AND is_urgent IS NULL
    FOR UPDATE SKIP LOCKED
)
