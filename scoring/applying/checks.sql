-- name: busy_players
-- In: mode, limit, skew, spans (a JSON list of {player, first, last, through}).
-- Out: for each player with more than `limit` events achieved in their span and received up to the
-- event `through`: those events' row IDs and times. None was received long before it was achieved,
-- which is what lets the index on receipt be used.
SELECT span.player, found.ids, found.times
FROM json_to_recordset(%(spans)s::json)
    AS span (player bigint, first timestamptz, last timestamptz, through bigint),
LATERAL (
    SELECT array_agg(id) AS ids, array_agg(achieved_at) AS times
    FROM scoring_event
    WHERE player_id = span.player AND received_at >= span.first - %(skew)s
      AND mode_id + 0 = %(mode)s AND id + 0 <= span.through
      AND achieved_at > span.first AND achieved_at < span.last
    HAVING count(*) > %(limit)s
) AS found
