-- name: busy_players
-- In: mode, limit, kept, skew, spans (a JSON list of {players, edges}), since (the earliest edge,
--     less the skew), sample_until (an event's row ID, or null). `edges` has the start and the end
--     of each stretch of the span, in order.
-- Out: for each player with more than `limit` events achieved in their span: the row IDs and times
-- of those that no longer wait to be checked. Row IDs commit out of order, so they cannot say which.
-- Then whether that is only a sample. It is for a player with more than `kept` events in their span,
-- of which at most `kept` are read, from among their latest up to the event `sample_until`.
-- Of each minute of the clock it gives only the first and the last `kept`. Those are enough to put
-- any 60 s over the limit that would be over it with the others.
SELECT player, coalesce(checked.ids, '{}'), coalesce(checked.times, '{}'), is_sample
FROM (
    SELECT player, edges, first.*, has_more AND %(sample_until)s::bigint IS NOT NULL AS is_sample
    FROM json_to_recordset(%(spans)s::json)
        AS span (players bigint[], edges timestamptz[]),
    unnest(players) AS player,
    LATERAL (
        SELECT array_agg(id) AS ids, array_agg(achieved_at) AS times, count(*) > %(kept)s AS has_more
        FROM ({{in_span}} LIMIT %(kept)s::bigint + 1) AS event
        HAVING count(*) > %(limit)s
    ) AS first
    OFFSET 0
) AS span,
LATERAL (
    SELECT array_agg(id) AS ids, array_agg(achieved_at) AS times
    FROM (
        SELECT * FROM unnest(span.ids, span.times) AS event (id, achieved_at) WHERE NOT has_more
        UNION ALL
        SELECT * FROM ({{in_span}}) AS every WHERE has_more AND NOT is_sample
        UNION ALL (
            SELECT * FROM (
                {{sent_by_player}} AND is_sample AND id + 0 <= %(sample_until)s
                  AND received_at BETWEEN span.edges[1] - %(skew)s
                      AND (SELECT received_at FROM scoring_event WHERE id = %(sample_until)s)
                ORDER BY received_at DESC LIMIT 4 * %(kept)s::bigint
            ) AS latest
            WHERE mod(width_bucket(achieved_at, span.edges), 2) = 1 LIMIT %(kept)s
        )
    ) AS event
) AS found,
LATERAL (
    SELECT array_agg(id) AS ids, array_agg(at) AS times
    FROM (
        SELECT id, at, row_number() OVER (minute ORDER BY at) AS place, count(*) OVER minute AS total
        FROM unnest(found.ids, found.times) AS event (id, at)
        WHERE (SELECT true FROM scoring_item_of(%(mode)s, event.id)) IS NULL
          AND (SELECT status IN ('accepted', 'verified') FROM scoring_outcome WHERE event_id = event.id)
              IS NOT TRUE
        WINDOW minute AS (PARTITION BY date_trunc('minute', at))
    ) AS placed
    WHERE place <= %(kept)s OR place > total - %(kept)s
) AS checked

-- name: in_span
-- No event was received long before it was achieved, so a prompt one is found by its receipt.
-- The others are in the index `backdated_events`, whose condition and order are repeated here.
SELECT id, achieved_at
FROM generate_series(1, cardinality(span.edges), 2) AS edge,
LATERAL (
    {{in_stretch}} AND received_at - achieved_at <= interval '10 minutes'
      AND received_at BETWEEN span.edges[edge] - %(skew)s AND span.edges[edge + 1] + interval '10 minutes'
    UNION ALL
    ({{in_stretch}} AND received_at - achieved_at > interval '10 minutes' ORDER BY achieved_at)
) AS event

-- name: in_stretch
{{sent_by_player}} AND achieved_at >= span.edges[edge] AND achieved_at < span.edges[edge + 1]

-- name: sent_by_player
SELECT id, achieved_at FROM scoring_event
WHERE player_id = player AND mode_id + 0 = %(mode)s
  AND id >= (  -- Passes the older partitions by.
      SELECT min(first_id) FROM scoring_partition WHERE last_received_at >= %(since)s
  )
  AND (external_id NOT LIKE '%%!corrected-%%' OR key_id IS NOT NULL)  -- Nobody played a correction.
