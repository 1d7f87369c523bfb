-- name: owed
-- In: large. Out: the fields of `_Owed`. Drift comes first.
SELECT ((SELECT sum(player_count) FROM boards_board WHERE season_id = owed.season_id) > %(large)s)::int,
       season_id, board_id
FROM (
    SELECT season_id, NULL::bigint AS board_id, min(found_at) AS since
    FROM scoring_drift AS drift JOIN boards_board AS board ON board.id = drift.board_id
    WHERE repaired_at IS NULL AND drift.kind <> 'results'
    GROUP BY season_id
    UNION ALL
    SELECT season_id, board_id, asked_at
    FROM scoring_upkeep AS asked JOIN boards_board AS board ON board.id = asked.board_id
    WHERE finished_at IS NULL
) AS owed
ORDER BY board_id IS NOT NULL, since
