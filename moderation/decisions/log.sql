-- name: append
-- In: drafts (a JSON list of `NewDecision`), and the `DecisionContext`. No reason is kept on an erased player.
INSERT INTO moderation_decision (
    game_id, case_id, player_id, event_id, bulk_id, undoes_id, created_at, action, actor, reason,
    effect
)
SELECT %(game)s, "case", player, event, %(bulk)s::bigint, undoes, %(now)s, action, %(actor)s,
       (SELECT %(reason)s::text FROM boards_player WHERE id = player AND external_id IS NOT NULL),
       effect
FROM json_to_recordset(%(drafts)s::json) AS draft (
    action text, "case" bigint, player bigint, effect jsonb, event bigint, undoes bigint
)
RETURNING id
