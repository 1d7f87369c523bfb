-- name: present
-- In: game, kind, board, wanted (a JSON list of [ID, row ID], where only the erased have a row ID).
-- Out: for each who exists, their ID and the fields of `_Present`. No ban reaches a sealed season.
WITH season AS MATERIALIZED (
    SELECT id, is_sealed FROM boards_season
    WHERE id = (SELECT season_id FROM boards_board WHERE id = %(board)s)
)
SELECT named ->> 0, standing.member,
       standing.member IS NOT NULL AND NOT (SELECT is_sealed FROM season)
           AND (SELECT true FROM boards_exclusion WHERE player_id = player.id AND is_active LIMIT 1) IS TRUE,
       player.visibility, player.name
FROM json_array_elements(%(wanted)s::json) AS named
CROSS JOIN LATERAL (
    SELECT id, visibility, name FROM boards_participant
    WHERE game_id = %(game)s AND kind = %(kind)s AND external_id = (named ->> 0) COLLATE "C"
    UNION ALL
    SELECT (named ->> 1)::bigint, NULL, NULL WHERE named ->> 1 IS NOT NULL
    LIMIT 1
) AS player
LEFT JOIN LATERAL (
    SELECT member FROM boards_standing
    WHERE player_id = player.id AND season_id = (SELECT id FROM season) AND board_id + 0 = %(board)s
    LIMIT 1
) AS standing ON true

-- name: leaving_count
-- In: mode, season, board. Out: how many banned or erased players have a standing that is yet to be
-- recounted.
SELECT count(DISTINCT item.player_id) FROM scoring_inboxitem AS item
WHERE mode_id = %(mode)s AND recount AND (
    (SELECT true FROM boards_exclusion WHERE player_id = item.player_id AND is_active LIMIT 1)
    OR (SELECT external_id IS NULL FROM boards_player WHERE id = item.player_id)
) AND (
    SELECT true FROM boards_standing
    WHERE player_id = item.player_id AND season_id = %(season)s AND board_id + 0 = %(board)s LIMIT 1
)
