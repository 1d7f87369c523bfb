-- name: tell
-- In: channel, floors (a JSON list of texts).
SELECT pg_notify(%(channel)s, floor) FROM json_array_elements_text(%(floors)s::json) AS floor
