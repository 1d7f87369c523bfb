-- name: standings
-- In: game, season, board, ids (a JSON list of player IDs). Out: row ID and member, in that order.
SELECT standing.player_id, standing.member
FROM json_array_elements_text(%(ids)s::json) WITH ORDINALITY AS asked (named, place),
LATERAL (
    SELECT player_id, member FROM boards_standing
    WHERE player_id = (SELECT id FROM boards_player WHERE game_id = %(game)s AND external_id = named)
      AND season_id = %(season)s AND board_id + 0 = %(board)s
    LIMIT 1
) AS standing
ORDER BY place

-- name: closed_before_a_ban_ended
-- In: season, players (a JSON list of row IDs). Out: the cases of those who are back from a ban.
SELECT review.case_id
FROM moderation_topreview AS review JOIN moderation_case AS closed ON closed.id = review.case_id
WHERE review.season_id = %(season)s AND closed.state = 'closed'
  AND review.player_id IN (SELECT json_array_elements_text(%(players)s::json)::bigint)
  AND EXISTS (
      SELECT FROM boards_exclusion
      WHERE player_id = review.player_id AND NOT is_active AND ends_at > closed.closed_at
  )
