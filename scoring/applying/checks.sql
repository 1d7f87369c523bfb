-- name: busy_players
-- In: mode, limit, kept, skew, spans (a JSON list of {players, edges}), since (the earliest edge,
--     less the skew). `edges` has the start and the end of each stretch of the span, in order.
-- Out: for each player with more than `limit` events achieved in their span: the row IDs and times
-- of those that no longer wait to be checked. Row IDs commit out of order, so they cannot say which.
-- Of each minute of the clock it gives only the first and the last `kept`. Those are enough to put
-- any 60 s over the limit that would be over it with the others.
-- No event was received long before it was achieved, which lets the index on receipt be used.
SELECT player, coalesce(checked.ids, '{}'), coalesce(checked.times, '{}')
FROM (
    SELECT player, edges
    FROM json_to_recordset(%(spans)s::json)
        AS span (players bigint[], edges timestamptz[]),
    unnest(players) AS player
    WHERE (SELECT true {{in_span}} OFFSET %(limit)s LIMIT 1)
    OFFSET 0
) AS span,
LATERAL (SELECT array_agg(id) AS ids, array_agg(achieved_at) AS times {{in_span}}) AS found,
LATERAL (
    SELECT array_agg(id) AS ids, array_agg(at) AS times
    FROM (
        SELECT id, at, row_number() OVER (minute ORDER BY at) AS place, count(*) OVER minute AS total
        FROM unnest(found.ids, found.times) AS event (id, at)
        WHERE (SELECT true FROM scoring_inboxitem WHERE mode_id = %(mode)s AND id = event.id) IS NULL
          AND (SELECT status IN ('accepted', 'verified') FROM scoring_outcome WHERE event_id = event.id)
              IS NOT TRUE
        WINDOW minute AS (PARTITION BY date_trunc('minute', at))
    ) AS placed
    WHERE place <= %(kept)s OR place > total - %(kept)s
) AS checked

-- name: in_span
FROM scoring_event
WHERE player_id = player AND received_at >= span.edges[1] - %(skew)s
  AND id >= (  -- Passes the older partitions by.
      SELECT min(first_id) FROM scoring_partition WHERE last_received_at >= %(since)s
  )
  AND mode_id + 0 = %(mode)s AND mod(width_bucket(achieved_at, span.edges), 2) = 1
  AND (key_id IS NOT NULL OR external_id NOT LIKE '%%!corrected-%%')  -- Nobody played that one.
