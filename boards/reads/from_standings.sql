-- name: board
-- In: mode, season, scope, held_version, max_players.
-- Out: the board's row ID, version and members, or no row if it has had no score. Members are
-- null if the caller holds this version, or if there are too many.
SELECT board.id, board.version,
       CASE WHEN board.version <> %(held_version)s AND board.player_count <= %(max_players)s
            THEN ARRAY(SELECT member FROM boards_standing WHERE board_id = board.id) END
FROM boards_season AS season
JOIN boards_board AS board ON board.season_id = season.id
WHERE season.mode_id = %(mode)s AND season.slug = %(season)s AND board.scope = %(scope)s
