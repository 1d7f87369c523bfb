-- name: counts
-- In: season. Out: the fields of `_Count`, for each of its boards.
SELECT id, scope, own - player_count, stray
FROM boards_board AS board,
LATERAL (
    SELECT count(*) FILTER (WHERE season_id = board.season_id) AS own,
           count(*) FILTER (WHERE season_id <> board.season_id) AS stray
    FROM boards_standing WHERE board_id = board.id
) AS found
WHERE season_id = %(season)s

-- name: players
-- In: mode, season, slug, since (no event of the season came before), revision (null unless sealed).
-- Out: each player who has or should have a standing, roughly their row count, and the number of
-- players.
SELECT player_id, count(*), count(*) OVER () FROM ({{named}}) AS named
GROUP BY player_id ORDER BY player_id

-- name: row_count
-- In: the same, and limit.
SELECT count(*) FROM (SELECT FROM ({{named}}) AS named LIMIT %(limit)s) AS first

-- name: named
SELECT player_id FROM boards_standing
WHERE board_id = ANY (ARRAY(SELECT id FROM boards_board WHERE season_id = %(season)s))
UNION ALL
SELECT team.id FROM boards_board AS roster,
LATERAL (
    SELECT id FROM boards_team
    WHERE game_id = (SELECT game_id FROM boards_mode WHERE id = %(mode)s)
      AND external_id = substr(roster.scope, strpos(roster.scope, '-') + 1)
    LIMIT 1
) AS team
WHERE season_id = %(season)s AND roster.kind = 'roster'
UNION ALL
SELECT player_id FROM boards_finalentry
WHERE board_id = ANY (ARRAY(SELECT id FROM boards_board WHERE season_id = %(season)s))
  AND revision = %(revision)s::int
UNION ALL
SELECT player_id FROM scoring_event
WHERE %(revision)s::int IS NULL AND mode_id = %(mode)s AND received_at >= %(since)s
  AND %(slug)s = ANY (seasons)
UNION ALL
SELECT player_id FROM scoring_checkpoint
WHERE %(revision)s::int IS NULL AND mode_id = %(mode)s AND season = %(slug)s
