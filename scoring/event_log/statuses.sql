-- name: set_outcomes
WITH sent AS (
    SELECT * FROM json_to_recordset(%(outcomes)s::json)
        AS sent (event bigint, mode bigint, status text, reason text)
), cleared AS (
    DELETE FROM scoring_outcome
    WHERE event_id = ANY (ARRAY(SELECT event FROM sent WHERE status IS NULL))
)
INSERT INTO scoring_outcome (event_id, mode_id, status, reason)
SELECT event, mode, status, reason FROM sent WHERE status IS NOT NULL ORDER BY event
ON CONFLICT (event_id) DO UPDATE SET status = excluded.status, reason = excluded.reason
