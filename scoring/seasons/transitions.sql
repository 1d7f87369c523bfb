-- name: latest_achieved
-- In: mode, season (ID), since. An event received before `since` cannot be dated after now.
SELECT max(achieved_at) FROM scoring_event
WHERE mode_id = %(mode)s AND received_at >= %(since)s AND %(season)s = ANY (seasons)
