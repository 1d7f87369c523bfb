-- In: the table country_change (was, becomes). An unknown country becomes null.
-- Final seasons are left as they are. The workers redraw the other entries, with their boards and
-- indexes, from the PlayerChange rows that this leaves.

-- A season that was about to be finalized waits for the redrawing, since its reward tiers change.
UPDATE boards_season SET is_sealed = false
WHERE is_sealed AND state = 'review' AND id IN (
    SELECT season_id FROM boards_board JOIN country_change ON scope = 'country-' || was
);

-- Triggers leave each player a PlayerChange, and a former country that was never a real move.
UPDATE boards_player SET country = becomes FROM country_change WHERE country = was;
DELETE FROM boards_formercountry USING country_change
WHERE country = was AND left_at >= transaction_timestamp();
UPDATE boards_formercountry SET country = becomes FROM country_change WHERE country = was;

-- In a season that has ended, a standing keeps its own country and not the player's.
WITH changed AS (
    UPDATE boards_standing SET country = becomes FROM country_change
    WHERE country = was AND board_id = ANY (ARRAY(
        SELECT board.id FROM boards_board AS board JOIN boards_season AS season ON season.id = season_id
        WHERE scope = 'global' AND NOT is_sealed AND ends_at <= clock_timestamp()
    ))
    RETURNING player_id
)
INSERT INTO boards_playerchange (game_id, player_id)
SELECT game_id, id FROM boards_player WHERE id IN (SELECT player_id FROM changed);

UPDATE boards_season SET countries_redrawn_at = clock_timestamp() WHERE NOT is_sealed AND has_scores;
