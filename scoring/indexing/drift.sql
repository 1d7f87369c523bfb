-- name: record
-- In: board, kind, entry_count. Out: whether the row is new.
INSERT INTO scoring_drift AS known (board_id, kind, entry_count)
VALUES (%(board)s, %(kind)s, %(entry_count)s)
ON CONFLICT (board_id, kind) WHERE repaired_at IS NULL
DO UPDATE SET entry_count = greatest(known.entry_count, excluded.entry_count)
RETURNING found_at = statement_timestamp()
