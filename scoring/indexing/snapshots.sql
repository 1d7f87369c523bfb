-- name: one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY

-- name: one_snapshot_to_write
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: lock_events
-- Lock before the snapshot: one from before a prune's drop would see neither events nor
-- checkpoints.
LOCK ONLY scoring_storedevent IN ACCESS SHARE MODE

-- name: by_index
-- These are the settings of a mode's writer, whose statements run here too: see boards/locks.sql.
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)

-- name: export
SELECT pg_export_snapshot(), set_config('idle_in_transaction_session_timeout', '0', true)

-- name: join
-- A million entries then sort in memory, and fifty million in one pass over disk.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET TRANSACTION SNAPSHOT {};
SET LOCAL work_mem = '128MB';
SET LOCAL jit = off;
SET LOCAL statement_timeout = 0

-- name: declare
DECLARE snapshot_rows NO SCROLL CURSOR WITH HOLD FOR

-- name: materialize
-- The next transaction takes no snapshot. It only keeps a pooler from taking the connection away.
COMMIT AND CHAIN;
SET LOCAL idle_in_transaction_session_timeout = 0
