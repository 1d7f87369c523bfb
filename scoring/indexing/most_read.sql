-- name: named
-- In: boards, a JSON list of [mode's uid, season, scope]. Out: the row IDs of those that exist.
SELECT board.id
FROM json_array_elements(%(boards)s::json) AS named,
LATERAL (
    SELECT board.id
    FROM boards_mode AS mode
    JOIN boards_season AS season ON season.mode_id = mode.id
    JOIN boards_board AS board ON board.season_id = season.id
    WHERE (mode.uid, season.slug, board.scope) = (named ->> 0, named ->> 1, named ->> 2)
    LIMIT 1
) AS board
