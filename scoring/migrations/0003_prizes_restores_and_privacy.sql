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
