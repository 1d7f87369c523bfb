-- name: standings
-- In: boards (an array of row IDs), limit. Out: how many were deleted.
WITH deleted AS (
    DELETE FROM boards_standing
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM boards_standing WHERE board_id = ANY (%(boards)s::bigint[]) LIMIT %(limit)s
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: final_entries
WITH deleted AS (
    DELETE FROM boards_finalentry
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM boards_finalentry WHERE board_id = ANY (%(boards)s::bigint[])
        ORDER BY board_id, revision, place LIMIT %(limit)s
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: rest_of_boards
WITH outbox AS (DELETE FROM scoring_outboxrecord WHERE board_id = ANY (%(boards)s::bigint[])),
     group_results AS (DELETE FROM boards_groupresult WHERE board_id = ANY (%(boards)s::bigint[]))
DELETE FROM boards_finalboard WHERE board_id = ANY (%(boards)s::bigint[]) RETURNING 1

-- name: revisions
-- In: seasons, an array of row IDs.
WITH revisions AS (
    DELETE FROM boards_revision WHERE season_id = ANY (%(seasons)s::bigint[]) RETURNING id
), awards AS (
    DELETE FROM boards_finalaward WHERE revision_id = ANY (ARRAY(SELECT id FROM revisions))
)
DELETE FROM boards_revisionchange WHERE revision_id = ANY (ARRAY(SELECT id FROM revisions))

-- name: placements
-- In: seasons, limit. Out: how many were deleted.
WITH deleted AS (
    DELETE FROM boards_placement
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM boards_placement WHERE season_id = ANY (%(seasons)s::bigint[]) LIMIT %(limit)s
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: tier_moves
WITH deleted AS (
    DELETE FROM boards_tiermove
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM boards_tiermove WHERE mode_id = %(mode)s LIMIT %(limit)s))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: events
-- In: mode, limit. Out: the IDs of the events that were deleted.
WITH next AS MATERIALIZED (
    SELECT array_agg(id) AS ids, min(id) AS first, max(id) AS last
    FROM (
        SELECT id FROM scoring_event WHERE mode_id = %(mode)s ORDER BY received_at LIMIT %(limit)s
    ) AS oldest
), events AS (
    -- The bounds keep it from looking for each ID in every partition.
    DELETE FROM scoring_event
    WHERE id = ANY ((SELECT ids FROM next)::bigint[])
      AND id BETWEEN (SELECT first FROM next) AND (SELECT last FROM next)
    RETURNING id, external_id
), outcomes AS (
    DELETE FROM scoring_outcome WHERE event_id = ANY (ARRAY(SELECT id FROM events))
)
SELECT external_id FROM events

-- name: receipts
-- In: mode, hashes. Locks in the order that accepting does, and leaves an ID that was used again.
DELETE FROM scoring_receipt
WHERE id_hash = ANY (ARRAY(
    SELECT id_hash FROM scoring_receipt
    WHERE id_hash = ANY (ARRAY(SELECT json_array_elements_text(%(hashes)s::json)::uuid))
      AND mode_id = %(mode)s
    ORDER BY id_hash FOR UPDATE
))

-- name: checkpoints
-- In: mode, limit. Out: how many were deleted.
WITH deleted AS (
    DELETE FROM scoring_checkpoint
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM scoring_checkpoint WHERE mode_id = %(mode)s LIMIT %(limit)s
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: missed_seasons
-- In: mode, limit. Out: how many were deleted.
WITH deleted AS (
    DELETE FROM scoring_missedseason
    WHERE id = ANY (ARRAY(SELECT id FROM scoring_missedseason WHERE mode_id = %(mode)s LIMIT %(limit)s))
    RETURNING 1
)
SELECT count(*) FROM deleted

-- name: pruned_outcomes
DELETE FROM scoring_outcome
WHERE mode_id = %(mode)s
  AND event_id < (SELECT min(first_id) FROM scoring_partition WHERE pruned_at IS NULL)
