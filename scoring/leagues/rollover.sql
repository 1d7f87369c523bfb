-- name: due
-- In: now. Out: mode, and its seasons that may enter their next stage. sweep.sql asks the same.
SELECT mode_id, array_agg(id)
FROM boards_leagueseason JOIN boards_season AS season ON id = season_id
WHERE stage < 3 AND CASE WHEN stage = 2 THEN ends_at ELSE starts_at END <= %(now)s
GROUP BY mode_id
ORDER BY sum((SELECT player_count FROM boards_board WHERE season_id = season.id AND scope = 'global')),
         mode_id

-- name: unplaced
-- In: season. Out: those who have a standing and no seat.
SELECT player_id FROM boards_standing AS standing
WHERE board_id = (SELECT id FROM boards_board WHERE season_id = %(season)s AND scope = 'global')
  AND (SELECT true FROM boards_placement
       WHERE player_id = standing.player_id AND season_id + 0 = %(season)s) IS NULL
ORDER BY achieved_at, player_id

-- name: unapplied
-- In: mode, slug, at. Out: a row if an event that came in time is still waiting for the writer.
-- One that keeps failing must not keep everybody out of their next group.
SELECT true FROM scoring_inboxitem AS item
WHERE mode_id = %(mode)s AND retry_at IS NULL
  AND (SELECT received_at < %(at)s AND %(slug)s = ANY (seasons)
       FROM scoring_event WHERE id = item.event_id)
LIMIT 1

-- name: make_room_to_sort
-- Each group is read by index and sorted alone. Only the moves are sorted together.
SELECT set_config('work_mem', '64MB', true)

-- name: late_events
-- In: mode, slug, at, skew, corrected (an outcome's reason). Out: player, their events' row IDs.
-- A correction's replacement, which no key sent, is as early as the event that it replaces.
SELECT player_id, array_agg(id) FROM scoring_event AS late
WHERE mode_id = %(mode)s AND received_at >= %(at)s AND %(slug)s = ANY (seasons)
  AND (key_id IS NOT NULL OR (
      SELECT true FROM scoring_event AS original
      WHERE player_id = late.player_id AND mode_id + 0 = late.mode_id
        AND achieved_at = late.achieved_at
        AND received_at >= late.achieved_at - %(skew)s AND received_at < %(at)s
        AND (SELECT reason FROM scoring_outcome WHERE event_id = original.id) = %(corrected)s
      LIMIT 1
  ) IS NULL)
GROUP BY player_id

-- name: move
-- In: mode, season, at, late (a JSON list of {player, member}), and the league's rules.
-- Out: how many were promoted, and how many relegated.
-- A group that is not full moves its share: rounded up for promotion, and down for relegation.
WITH late AS MATERIALIZED (
    SELECT coalesce(jsonb_object_agg(player, coalesce(member, '')), '{}') AS members
    FROM json_to_recordset(%(late)s::json) AS late (player bigint, member text)
), moves AS (
    SELECT player_id, level, step
    FROM (
        SELECT id, array_position(%(tiers)s::text[], split_part(scope, '-', 2)) AS level
        FROM boards_board WHERE season_id = %(season)s AND scope ^@ 'league-'
    ) AS board,
    LATERAL (
        SELECT player_id, row_number() OVER (ORDER BY member) AS place, count(*) OVER () AS count
        FROM (
            SELECT player_id, coalesce(
                decode((SELECT members FROM late) ->> player_id::text, 'base64'), member
            ) AS member
            FROM boards_standing WHERE board_id = board.id
        ) AS standing
        WHERE member <> ''
    ) AS ranked,
    LATERAL (SELECT least(count, %(size)s)::numeric AS counted) AS share,
    LATERAL (
        SELECT CASE WHEN place <= ceil(counted * %(promote)s / %(size)s) THEN 1
                    WHEN place > count - floor(counted * %(relegate)s / %(size)s) THEN -1 END AS step
    ) AS stepped
    WHERE level + step BETWEEN 1 AND cardinality(%(tiers)s::text[])
), stored AS (
    INSERT INTO boards_tiermove (mode_id, player_id, at, tier)
    SELECT %(mode)s, player_id, %(at)s, (%(tiers)s::text[])[level + step] FROM moves
    ORDER BY player_id
)
SELECT count(*) FILTER (WHERE step = 1), count(*) FILTER (WHERE step = -1) FROM moves
