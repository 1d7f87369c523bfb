-- Gives an install that holds one loaded board, and nothing else, a long history and its cases.
-- In: the settings bench.copies (further events for each player) and bench.cases.
-- Each added event is worse than its player's first, or does not count, so the board stays true.

CREATE TEMPORARY TABLE loaded AS SELECT * FROM scoring_storedevent ORDER BY id;

-- Building an index once is several times quicker than keeping it up through millions of rows.
CREATE TEMPORARY TABLE set_aside AS
SELECT indexname, replace(indexdef, ' ON ONLY ', ' ON ') AS indexdef FROM pg_indexes
WHERE tablename = 'scoring_storedevent' AND indexname <> 'scoring_storedevent_pkey';
DO $$ DECLARE each record; BEGIN
    FOR each IN SELECT * FROM set_aside LOOP EXECUTE format('DROP INDEX %I', each.indexname); END LOOP;
END $$;

INSERT INTO scoring_storedevent (
    mode_id, player_id, context_id, received_at, achieved_at, external_text, score, producer_id
)
SELECT mode_id, player_id, context_id, received_at + copy * interval '1 ms',
       achieved_at + copy * interval '1 ms', external_uuid || '-' || copy,
       score - copy, 'server-' || copy
FROM loaded, generate_series(1, current_setting('bench.copies')::int) AS copy;

-- One suspect event a case. Every other one is still held, and the rest have been invalidated.
CREATE TEMPORARY TABLE suspect AS
WITH added AS (
    INSERT INTO scoring_storedevent (
        mode_id, player_id, context_id, received_at, achieved_at, external_text, score
    )
    SELECT mode_id, player_id, context_id, now(), achieved_at, external_uuid || '-suspect', score * 100
    FROM loaded ORDER BY id LIMIT current_setting('bench.cases')::int
    RETURNING id, mode_id, player_id, score
)
SELECT *, id % 2 = 0 AS is_open FROM added;

INSERT INTO scoring_outcome (event_id, mode_id, status, reason)
SELECT id, mode_id, CASE WHEN is_open THEN 'under_review' ELSE 'rejected' END,
       CASE WHEN is_open THEN 'score_too_high' ELSE 'invalidated' END
FROM suspect;

INSERT INTO moderation_case (game_id, mode_id, player_id, state, is_urgent, closed_at)
SELECT game_id, mode_id, player_id, CASE WHEN is_open THEN 'open' ELSE 'closed' END,
       suspect.id % 100 = 0, CASE WHEN NOT is_open THEN now() END
FROM suspect JOIN boards_mode AS mode ON mode.id = mode_id
ORDER BY suspect.id;

-- Or the joins below are planned for tables that are nearly empty.
ANALYZE suspect, moderation_case;

INSERT INTO moderation_hold (event_id, case_id, reason, value, "limit")
SELECT suspect.id, own.id, 'score_too_high', score, score / 10
FROM suspect JOIN moderation_case AS own USING (player_id);

INSERT INTO moderation_decision (
    game_id, case_id, player_id, event_id, created_at, action, actor, reason, effect
)
SELECT game_id, own.id, player_id, suspect.id, now(), 'invalidate', 'staff admin', 'Not possible',
       jsonb_build_object('closed_cases', ARRAY[own.id])
FROM suspect JOIN moderation_case AS own USING (player_id)
WHERE NOT is_open;

INSERT INTO boards_auditentry (game_id, actor, action, target, player_id, reason, details)
SELECT game_id, actor, 'decision.invalidate', 'case ' || case_id, player_id, reason, '{}'
FROM moderation_decision;

SET LOCAL maintenance_work_mem = '256MB';
DO $$ DECLARE each record; BEGIN
    FOR each IN SELECT * FROM set_aside LOOP EXECUTE each.indexdef; END LOOP;
END $$;
