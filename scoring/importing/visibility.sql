-- name: hide_players
-- In: game (row ID), rows (a JSON list of {player, achieved_at, visibility, player_ref}), now.
-- Out: the row ID of each player who has been hidden. A choice made in this game is never replaced.
INSERT INTO boards_player AS old (game_id, external_id, visibility, visibility_set_at)
SELECT %(game)s, sent.player, max(chosen.visibility), %(now)s  -- private sorts after friends.
FROM json_to_recordset(%(rows)s::json)
    AS sent (player text, achieved_at timestamptz, visibility text, player_ref bigint)
CROSS JOIN LATERAL (
    -- If this install made the export, it has the player's profile, which may be newer than the file.
    SELECT sent.visibility UNION ALL
    SELECT visibility FROM boards_player WHERE id = player_ref AND external_id = sent.player
) AS chosen
WHERE CASE WHEN chosen.visibility <> 'public'
    -- A row from before an erasure will be rejected, and must not bring the ID back.
    THEN NOT boards_is_erased_since(%(game)s, sent.player, sent.achieved_at)
END
GROUP BY sent.player ORDER BY sent.player
ON CONFLICT (game_id, external_id) DO UPDATE
SET visibility = excluded.visibility, visibility_set_at = excluded.visibility_set_at
WHERE old.visibility = 'public' AND old.visibility_set_at IS NULL
RETURNING id
