-- A revision that is owed at the upgrade must not have its corrections taken for damage.
UPDATE scoring_finalizerequest AS owed
SET corrected_players = ARRAY(
    SELECT DISTINCT player_id
    FROM boards_board AS board, LATERAL (
        SELECT player_id
        FROM (SELECT * FROM boards_standing WHERE board_id = board.id) AS standing
        FULL JOIN (
            SELECT * FROM boards_finalentry WHERE board_id = board.id AND revision = season.revision
        ) AS entry USING (player_id)
        WHERE (standing.columns, standing.achieved_at, standing.metadata)
              IS DISTINCT FROM (entry.columns, entry.achieved_at, entry.metadata)
    ) AS corrected
    WHERE board.season_id = season.id
)
FROM boards_season AS season
WHERE season.id = owed.season_id AND season.state IN ('finalized', 'archived');

-- The first item of each mode, found by skipping through the index however long the backlog is.
-- The inbox is usually empty when it is analysed. The planner would then read and sort all later
-- items at each step, so this is a function, which can forbid sorting.
CREATE FUNCTION scoring_first_items() RETURNS TABLE (mode_id bigint, due_at timestamptz)
LANGUAGE plpgsql STABLE ROWS 100 SET enable_sort = off
AS $$ BEGIN RETURN QUERY
    WITH RECURSIVE first AS (
        (
            SELECT item.mode_id, item.due_at FROM scoring_inboxitem AS item
            ORDER BY item.mode_id, item.id LIMIT 1
        )
        UNION ALL
        SELECT next.* FROM first, LATERAL (
            SELECT item.mode_id, item.due_at FROM scoring_inboxitem AS item
            WHERE item.mode_id > first.mode_id ORDER BY item.mode_id, item.id LIMIT 1
        ) AS next
    )
    SELECT * FROM first;
END $$;

CREATE OR REPLACE VIEW scoring_waiting_modes AS SELECT * FROM scoring_first_items();
