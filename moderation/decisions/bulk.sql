-- name: selected
-- In: mode, producer or key, since, until.
FROM scoring_event
WHERE mode_id = %(mode)s AND received_at >= %(since)s AND received_at < %(until)s
  AND (producer_id = %(producer)s::text OR key_id = %(key)s::bigint)

-- name: count
SELECT count(*) {{selected}}

-- name: next_events
-- Also in: after_at (null at first), after_id, limit.
SELECT id, received_at {{selected}}
  AND received_at >= coalesce(%(after_at)s::timestamptz, %(since)s)
  AND (received_at, id) > (coalesce(%(after_at)s::timestamptz, '-infinity'), %(after_id)s)
ORDER BY received_at, id LIMIT %(limit)s
