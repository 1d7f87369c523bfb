-- name: changed
-- Follows `new`, a board's entries. In: board, its awards, previous_id and previous_number.
awards AS MATERIALIZED (
    SELECT true AS is_new, *
    FROM json_to_recordset(%(awards)s::json) AS award (tier text, first int, last int)
    UNION ALL
    SELECT false, tier, first_place, last_place FROM boards_finalaward
    WHERE board_id = %(board)s AND revision_id + 0 = %(previous_id)s
), compared AS (
    SELECT player_id, coalesce(new.shared_rank, new.place) AS rank,
           coalesce(old.shared_rank, old.place) AS previous_rank,
           new.place, old.place AS previous_place, new.columns,
           old.columns AS previous_columns, new.achieved_at, old.achieved_at AS previous_achieved_at,
           (SELECT tier FROM awards WHERE is_new AND new.place BETWEEN first AND last) AS tier,
           (SELECT tier FROM awards WHERE NOT is_new AND old.place BETWEEN first AND last)
               AS previous_tier
    FROM new FULL JOIN (
        SELECT * FROM boards_finalentry WHERE board_id = %(board)s AND revision = %(previous_number)s
    ) AS old USING (player_id)
), changed AS (
    SELECT * FROM compared
    WHERE (columns, achieved_at, tier)
          IS DISTINCT FROM (previous_columns, previous_achieved_at, previous_tier)
)

-- name: record
-- In: revision_id, number, and those of `changed`.
WITH new AS (
    SELECT * FROM boards_finalentry WHERE board_id = %(board)s AND revision = %(number)s
), {{changed}}
INSERT INTO boards_revisionchange (
    revision_id, board_id, player_id, rank, previous_rank, columns, previous_columns, tier,
    previous_tier
)
SELECT %(revision_id)s, %(board)s, player_id, rank, previous_rank, columns, previous_columns, tier,
       previous_tier
FROM changed ORDER BY coalesce(place, previous_place), place

-- name: foresee
-- In: limit, and those of `changed`.
-- Out: how many there are in all, stored ID, then rank, score and tier, each before its previous.
WITH new AS (
    SELECT row_number() OVER (ORDER BY member) AS place, {{shared_rank}} AS shared_rank,
           player_id, columns, achieved_at
    FROM boards_standing WHERE board_id = %(board)s
), {{changed}}
SELECT count(*) OVER (),
       (SELECT external_id FROM boards_player WHERE id = player_id), rank,
       previous_rank, columns[1], previous_columns[1], tier, previous_tier
FROM changed ORDER BY coalesce(place, previous_place), place
LIMIT %(limit)s
