-- name: due_webhooks
-- In: now. Out: the ID and URL of each enabled webhook with a delivery due.
-- Hops from one webhook's soonest delivery to the next's, so a backlog costs one index probe.
WITH RECURSIVE soonest AS (
    (SELECT webhook_id, next_attempt_at FROM scoring_delivery
     WHERE state = 'pending' ORDER BY webhook_id, next_attempt_at LIMIT 1)
    UNION ALL
    SELECT following.* FROM soonest, LATERAL (
        SELECT webhook_id, next_attempt_at FROM scoring_delivery
        WHERE state = 'pending' AND webhook_id > soonest.webhook_id
        ORDER BY webhook_id, next_attempt_at LIMIT 1
    ) AS following
)
SELECT webhook.id, webhook.url
FROM soonest JOIN scoring_webhook AS webhook ON webhook.id = soonest.webhook_id
WHERE webhook.enabled AND soonest.next_attempt_at <= %(now)s

-- name: due_deliveries
-- In: webhook, now, limit. Out: the ID and attempts so far of its oldest due deliveries.
-- Materialized, or the order would tempt the planner to walk the webhook's whole history.
WITH due AS MATERIALIZED (
    SELECT id, attempts, part_of FROM scoring_delivery
    WHERE webhook_id = %(webhook)s AND state = 'pending' AND next_attempt_at <= %(now)s
)
SELECT id, attempts FROM due ORDER BY coalesce(part_of, id), id LIMIT %(limit)s

-- name: begin
-- In: id, attempts so far, url, now, retry_at, error. Out: what to send; or nothing, if the
-- delivery or its webhook has changed since it was found due.
UPDATE scoring_delivery AS delivery
SET attempts = attempts + 1, last_attempt_at = %(now)s, next_attempt_at = %(retry_at)s,
    last_status = NULL, last_error = %(error)s
FROM scoring_webhook AS webhook
WHERE delivery.id = %(id)s AND attempts = %(attempts)s AND next_attempt_at <= %(now)s
  AND webhook.id = delivery.webhook_id AND webhook.enabled AND webhook.url = %(url)s
RETURNING delivery.message_id, delivery.type, delivery.created_at, delivery.data::json,
          webhook.secret || ARRAY(
              SELECT secret FROM scoring_formersecret
              WHERE webhook_id = webhook.id AND expires_at > %(now)s ORDER BY id DESC
          )
