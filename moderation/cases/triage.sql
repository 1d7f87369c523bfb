-- name: record
-- In: urgencies, a JSON list of [case, version, is urgent]. A case that has changed is done again.
UPDATE moderation_case SET is_urgent = (urgency ->> 2)::boolean
FROM json_array_elements(%(urgencies)s::json) AS urgency
WHERE id = (
    SELECT id FROM moderation_case
    WHERE id = (urgency ->> 0)::bigint AND version = (urgency ->> 1)::int AND is_urgent IS NULL
    FOR UPDATE SKIP LOCKED
)
