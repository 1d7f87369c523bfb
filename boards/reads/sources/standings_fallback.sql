-- name: notify
-- In: channel, messages (a JSON list of texts).
SELECT pg_notify(%(channel)s, message) FROM json_array_elements_text(%(messages)s::json) AS message
