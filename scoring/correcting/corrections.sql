-- name: modes_played
SELECT DISTINCT mode_id FROM scoring_played WHERE player_id = %(player)s

-- name: lock_outcomes
-- In: events, a JSON list of row IDs.
SELECT FROM scoring_outcome
WHERE event_id = ANY (ARRAY(SELECT json_array_elements_text(%(events)s::json)::bigint))
ORDER BY event_id FOR UPDATE

-- name: leave_inbox
-- In: mode, events. Out: those that were still waiting for the writer.
DELETE FROM scoring_inboxitem
WHERE mode_id = %(mode)s
  AND id = ANY (ARRAY(SELECT json_array_elements_text(%(events)s::json)::bigint))
RETURNING id

-- name: owe_recount
INSERT INTO boards_playerchange (game_id, player_id, recount)
SELECT game_id, id, true FROM boards_player WHERE id = %(player)s

-- name: sealed_boards
-- In: mode, player, event (null for all of theirs), teams (whether ranked). Out: season ID and scope.
WITH sealed AS MATERIALIZED (
    SELECT id, slug FROM boards_season WHERE mode_id = %(mode)s AND is_sealed
), played AS (
    SELECT DISTINCT sealed.id, sealed.slug, event.scope
    FROM (
        SELECT seasons, scope FROM scoring_event WHERE id = %(event)s::bigint
        UNION
        SELECT seasons, scope FROM scoring_played
        WHERE %(event)s::bigint IS NULL AND player_id = %(player)s AND mode_id + 0 = %(mode)s
          AND EXISTS (SELECT FROM sealed)
        UNION
        SELECT seasons, 'team-' || team_id FROM scoring_event
        WHERE %(teams)s AND player_id = %(player)s AND mode_id + 0 = %(mode)s
          AND (id = %(event)s::bigint) IS NOT FALSE AND EXISTS (SELECT FROM sealed)
    ) AS event
    JOIN sealed ON sealed.slug = ANY (event.seasons)
)
SELECT slug, 'global' FROM played
UNION
SELECT slug, scope FROM played WHERE scope IS NOT NULL
UNION
SELECT slug, 'teams' FROM played WHERE scope LIKE 'team-%%'
UNION
SELECT slug, board.scope
FROM played
JOIN boards_standing AS standing ON standing.player_id = %(player)s AND standing.season_id = played.id
JOIN boards_board AS board ON board.id = standing.board_id AND board.scope ~ '^(country|league)-'
ORDER BY 1, 2
