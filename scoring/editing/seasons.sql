-- name: latest_achieved
-- In: mode, season (ID), since. Out: the latest date of its events that were received since then.
SELECT max(achieved_at) FROM scoring_event
WHERE mode_id = %(mode)s AND received_at >= %(since)s AND %(season)s = ANY (seasons)
