-- name: seated
-- In: season, groups (a JSON list of [scope, tier, number]). Out: player, scope.
SELECT player_id, asked ->> 0
FROM json_array_elements(%(groups)s::json) AS asked,
LATERAL (
    SELECT player_id FROM boards_placement
    WHERE season_id = %(season)s AND tier = asked ->> 1 AND number = (asked ->> 2)::int
    OFFSET 0
) AS seated

-- name: moves
-- In: mode_id, at (a season's end), players (a JSON list of row IDs).
-- Out: player, the tier that they last moved to before then, and the one that they moved to then.
SELECT player::bigint,
       (SELECT tier FROM boards_tiermove
        WHERE mode_id = %(mode_id)s AND player_id = player::bigint AND at < %(at)s
        ORDER BY at DESC LIMIT 1),
       (SELECT tier FROM boards_tiermove
        WHERE mode_id = %(mode_id)s AND player_id = player::bigint AND at = %(at)s)
FROM json_array_elements_text(%(players)s::json) AS player
