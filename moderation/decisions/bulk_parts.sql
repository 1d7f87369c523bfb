-- name: next_events
-- In: mode, producer or key, since, until, after_at (null at first), after_id, limit.
SELECT id, received_at FROM scoring_event
WHERE mode_id = %(mode)s AND received_at < %(until)s
  AND received_at >= coalesce(%(after_at)s::timestamptz, %(since)s)
  AND (received_at, id) > (coalesce(%(after_at)s::timestamptz, '-infinity'), %(after_id)s)
  AND (producer_id = %(producer)s::text OR key_id = %(key)s::bigint)
ORDER BY received_at, id LIMIT %(limit)s

-- name: unseen
-- In: events (a JSON list of row IDs), actor, and the fields of `SeenState`.
-- Out: those that another moderator has decided since, or that have been held since.
SELECT asked.id::bigint FROM json_array_elements_text(%(events)s::json) AS asked (id)
WHERE (
    SELECT true FROM moderation_decision
    WHERE event_id = asked.id::bigint AND id + 0 > %(last_decision)s AND actor <> %(actor)s LIMIT 1
) OR (
    SELECT created_at > %(last_held_at)s::timestamptz FROM moderation_hold
    WHERE event_id = asked.id::bigint
)
