-- name: participant_view
-- Players come first, so a look-up by row ID with LIMIT 1 reads the teams only if it finds no player.
CREATE VIEW boards_participant AS
SELECT id, game_id, 'player'::text AS kind, external_id, name, country, visibility, winner_hash
FROM boards_player
UNION ALL
SELECT id, game_id, 'team'::text, external_id, name, NULL::text, 'public'::text, NULL::bytea
FROM boards_team

-- name: move_teams
-- In: first, last. Release 0.1.0 kept a team among the players, with chr(2) before its ID. The
-- event ID of its standing was empty, or chr(2) and then its line-up. Teams keep their row IDs,
-- which results, checksums and grant IDs rest on.
WITH moved AS (
    DELETE FROM boards_player
    WHERE id BETWEEN %(first)s AND %(last)s AND left(external_id, 1) = chr(2)
    RETURNING id, game_id, substr(external_id, 2), name
), added AS (
    INSERT INTO boards_team (id, game_id, external_id, name) SELECT * FROM moved
)
UPDATE boards_standing
SET lineup = string_to_array(substr(event_id, 2), ' ')::bigint[], event_id = ''
WHERE player_id = ANY (ARRAY(SELECT id FROM moved)) AND left(event_id, 1) = chr(2)
