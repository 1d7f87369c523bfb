-- name: modes_played
SELECT DISTINCT mode_id FROM scoring_played WHERE player_id = %(player)s ORDER BY mode_id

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
-- In: player, later_modes (a JSON list).
WITH items AS (
    INSERT INTO scoring_inboxitem (mode_id, id, player_id, recount)
    SELECT mode::bigint, nextval('scoring_event_id_seq'), %(player)s, true
    FROM json_array_elements_text(%(later_modes)s::json) AS mode
)
INSERT INTO boards_playerchange (game_id, player_id, recount)
SELECT game_id, id, true FROM boards_player WHERE id = %(player)s

-- name: is_recount_owed
-- In: player, modes (a JSON list).
SELECT EXISTS (
    SELECT FROM json_array_elements_text(%(modes)s::json) AS mode
    WHERE (
        SELECT true FROM scoring_inboxitem
        WHERE mode_id = mode::bigint AND player_id = %(player)s AND recount AND retry_at IS NULL
        LIMIT 1
    )
)

-- name: sealed_boards
-- In: player, event (null for all of theirs). Out: the fields of `SealedBoard`.
WITH events AS (
    SELECT mode_id, seasons, scope, team_id FROM scoring_event WHERE id = %(event)s::bigint
    UNION
    SELECT mode_id, seasons, scope, NULL FROM scoring_played
    WHERE %(event)s::bigint IS NULL AND player_id = %(player)s
    UNION
    SELECT mode_id, seasons, NULL, team_id FROM scoring_event
    WHERE %(event)s::bigint IS NULL AND player_id = %(player)s AND team_id IS NOT NULL
), played AS (
    SELECT DISTINCT season.id, season.mode_id, season.slug, counted.scope
    FROM events, unnest(seasons) AS named,
    LATERAL (
        SELECT * FROM boards_season WHERE mode_id = events.mode_id AND slug = named AND is_sealed LIMIT 1
    ) AS season,
    LATERAL (
        VALUES ('global'), (events.scope), ((
            SELECT 'team-' || team_id FROM boards_mode
            WHERE id = events.mode_id AND jsonb_typeof(rules -> 'teams') = 'object'
        ))
    ) AS counted (scope)
), boards AS (
    SELECT mode_id, slug, scope FROM played WHERE scope IS NOT NULL
    UNION
    SELECT mode_id, slug, 'teams' FROM played WHERE scope LIKE 'team-%%'
    UNION
    SELECT mode_id, slug, mirror.scope
    FROM played,
    LATERAL (
        SELECT (SELECT scope FROM boards_board WHERE id = board_id) FROM boards_standing
        WHERE player_id = %(player)s AND season_id = played.id OFFSET 0
    ) AS mirror
    WHERE played.scope = 'global' AND mirror.scope ~ '^(country|league)-'
)
SELECT mode_id, slug::text, (
    SELECT concat_ws(':', game.slug, mode.slug, boards.slug, scope)
    FROM boards_mode AS mode JOIN boards_game AS game ON game.id = game_id WHERE mode.id = mode_id
)
FROM boards ORDER BY mode_id, slug, scope
