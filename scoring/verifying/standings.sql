-- name: counts
-- In: season, boards (an array of row IDs, or null for all). Out: the fields of `_Count`.
-- An archived board has its results, with the standings that are back in place of their entries.
WITH season AS MATERIALIZED (
    SELECT revision, state = 'archived' AS is_archived FROM boards_season WHERE id = %(season)s
), corrected AS MATERIALIZED (
    SELECT board_id, sum(change) AS change
    FROM boards_unarchivedplayer AS back, LATERAL (
        SELECT board_id, 1 AS change FROM boards_standing
        WHERE player_id = back.player_id AND season_id = back.season_id
        UNION ALL
        SELECT board_id, -1 FROM boards_playerresult
        WHERE player_id = back.player_id AND season_id = back.season_id AND is_latest
        OFFSET 0
    ) AS own
    WHERE back.season_id = %(season)s GROUP BY board_id
)
SELECT id, scope, CASE WHEN is_archived THEN coalesce(change, 0) + coalesce((
           SELECT player_count FROM boards_finalboard
           WHERE board_id = board.id AND revision = season.revision
       ), 0) ELSE own END - player_count, stray
FROM season, boards_board AS board LEFT JOIN corrected ON board_id = board.id,
LATERAL (
    SELECT count(*) FILTER (WHERE season_id = board.season_id) AS own,
           count(*) FILTER (WHERE season_id <> board.season_id) AS stray
    FROM boards_standing WHERE board_id = board.id AND NOT is_archived
) AS found
WHERE season_id = %(season)s AND (%(boards)s::bigint[] IS NULL OR id = ANY (%(boards)s::bigint[]))
