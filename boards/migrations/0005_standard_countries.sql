-- In: first and last (a range of row IDs), and changes (a JSON object that maps each country to
--     replace to its standard code, or to null if there is no such country).
-- Final seasons are left as they are. The workers redraw the other entries, with their boards and
-- indexes, from the PlayerChange rows that this leaves.

-- name: changes
json_each_text(%(changes)s::json) AS change (was, becomes)

-- name: unseal_seasons
-- A season that was about to be finalized waits for the redrawing, since its reward tiers change.
UPDATE boards_season SET is_sealed = false
WHERE id BETWEEN %(first)s AND %(last)s AND is_sealed AND state = 'review' AND id IN (
    SELECT season_id FROM boards_board JOIN {{changes}} ON scope = 'country-' || was
)

-- name: players
-- Triggers leave each player a PlayerChange, and a former country that was never a real move.
UPDATE boards_player SET country = becomes FROM {{changes}}
WHERE id BETWEEN %(first)s AND %(last)s AND country = was;
DELETE FROM boards_formercountry USING {{changes}}
WHERE player_id BETWEEN %(first)s AND %(last)s AND country = was
  AND left_at >= transaction_timestamp();
UPDATE boards_formercountry SET country = becomes FROM {{changes}}
WHERE player_id BETWEEN %(first)s AND %(last)s AND country = was

-- name: standings
-- In a season that has ended, a standing keeps its own country and not the player's.
WITH ended AS (
    SELECT board.id FROM boards_board AS board JOIN boards_season AS season ON season.id = season_id
    WHERE scope = 'global' AND NOT is_sealed AND ends_at <= clock_timestamp()
), changed AS (
    UPDATE boards_standing SET country = becomes FROM {{changes}}
    WHERE EXISTS (SELECT FROM ended) AND player_id BETWEEN %(first)s AND %(last)s AND country = was
      -- The addition keeps the planner from reading a whole board's index for each batch.
      AND board_id + 0 = ANY (ARRAY(SELECT id FROM ended))
    RETURNING player_id
)
INSERT INTO boards_playerchange (game_id, player_id)
SELECT game_id, id FROM boards_player WHERE id = ANY (ARRAY(SELECT player_id FROM changed))

-- name: note_redrawing
UPDATE boards_season SET countries_redrawn_at = clock_timestamp() WHERE NOT is_sealed AND has_scores
