-- name: takers
-- In: game, type. Out: the IDs of the webhooks that take it.
-- The lock holds off only a webhook's deletion, which would otherwise fail the caller's commit.
SELECT id FROM scoring_webhook
WHERE game_id = %(game)s AND (types = '{}' OR %(type)s::text = ANY (types))
ORDER BY id
FOR KEY SHARE
