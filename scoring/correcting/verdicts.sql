-- name: owe_counting
-- The item has a new ID, so that it joins the back of the inbox.
INSERT INTO scoring_inboxitem (mode_id, id, due_at, event_ids, player_ids)
SELECT mode_id, nextval('scoring_event_id_seq'), transaction_timestamp(), ARRAY[id], ARRAY[player_id]
FROM scoring_event WHERE id = %(event)s

-- name: lock_unverified
-- In: mode, season (ID). Out: each event's row ID and its player's.
SELECT event_id, (SELECT player_id FROM scoring_event WHERE id = outcome.event_id)
FROM scoring_outcome AS outcome
WHERE mode_id = %(mode)s AND status <> 'rejected' AND status = 'accepted'
  AND (SELECT %(season)s = ANY (seasons) FROM scoring_event WHERE id = outcome.event_id)
FOR UPDATE
