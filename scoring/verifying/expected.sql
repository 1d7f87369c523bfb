-- name: clock
SELECT clock_timestamp()

-- name: owed
-- In: mode, game, players (a JSON list of row IDs).
-- Out: the players whose members are still to be rewritten, and whether they are also to be recounted.
SELECT player_id, bool_or(recount)
FROM (
    SELECT player_id, recount FROM boards_playerchange WHERE game_id = %(game)s
    UNION ALL
    SELECT player_id, recount FROM scoring_inboxitem WHERE mode_id = %(mode)s AND event_ids IS NULL
) AS owed
WHERE player_id IN (SELECT json_array_elements_text(%(players)s::json)::bigint)
GROUP BY player_id

-- name: results
-- In: season, revision, players. Out: each of their final entries, with its scope.
SELECT player::bigint, board.scope, entry.country, entry.columns, entry.achieved_at, entry.metadata
FROM json_array_elements_text(%(players)s::json) AS player
CROSS JOIN LATERAL (
    SELECT * FROM boards_finalentry
    WHERE player_id = player::bigint AND revision + 0 = %(revision)s
      AND board_id BETWEEN (SELECT min(id + 0) FROM boards_board WHERE season_id = %(season)s)
                       AND (SELECT max(id + 0) FROM boards_board WHERE season_id = %(season)s)
    OFFSET 0
) AS entry
JOIN boards_board AS board ON board.id = entry.board_id AND board.season_id = %(season)s
