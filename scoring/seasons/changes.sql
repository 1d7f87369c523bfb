-- name: changed
-- The caller defines `new` and `old`, a board's entries. In: board, its awards and previous_id.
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
    FROM new FULL JOIN old USING (player_id)
), changed AS (
    SELECT * FROM compared
    WHERE (columns, achieved_at, tier)
          IS DISTINCT FROM (previous_columns, previous_achieved_at, previous_tier)
)

-- name: entries_before
SELECT * FROM boards_finalentry WHERE board_id = %(board)s AND revision = %(previous_number)s

-- name: changed_fields
%(scope)s::text, player_id, rank, previous_rank, columns, previous_columns, tier, previous_tier

-- name: record
-- In: revision_id, number, previous_number, and those of `changed`.
WITH new AS (
    SELECT * FROM boards_finalentry WHERE board_id = %(board)s AND revision = %(number)s
), old AS ({{entries_before}}), {{changed}}
INSERT INTO boards_revisionchange (
    revision_id, board_id, player_id, rank, previous_rank, columns, previous_columns, tier,
    previous_tier
)
SELECT %(revision_id)s, %(board)s, player_id, rank, previous_rank, columns, previous_columns, tier,
       previous_tier
FROM changed ORDER BY coalesce(place, previous_place), place

-- name: foresee
-- In: scope, previous_number, and those of `changed`. Out: the fields of `Changed`.
WITH new AS (
    SELECT {{place}} AS place, {{shared_rank}} AS shared_rank, player_id, columns, achieved_at
    FROM {{standings}} AS standing WHERE board_id = %(board)s
), old AS ({{entries_before}}), {{changed}}
SELECT {{changed_fields}} FROM changed ORDER BY coalesce(place, previous_place), place

-- name: foresee_top
-- Like `foresee`, but finds only changes of tier, among the previous first `depth` entries and the
-- `players` (a JSON list of row IDs). Places below the last reward are wrong, and unused.
WITH old AS ({{entries_before}} AND place <= %(depth)s), new AS (
    SELECT {{place}} AS place, NULL::bigint AS shared_rank, player_id, columns, achieved_at
    FROM (
        SELECT player_id AS id FROM old
        UNION SELECT json_array_elements_text(%(players)s::json)::bigint
    ) AS candidate,
    LATERAL (
        SELECT member, player_id, columns, achieved_at FROM {{standings}} AS standing
        WHERE player_id = candidate.id AND season_id = %(season)s AND board_id + 0 = %(board)s
        OFFSET 0
    ) AS standing
), {{changed}}
SELECT {{changed_fields}} FROM changed WHERE tier IS DISTINCT FROM previous_tier
ORDER BY coalesce(place, previous_place), place

-- name: winners
-- In: scope, board, its awards, top (how many leaders to add). Out: the fields of `Changed`.
WITH awards AS MATERIALIZED (
    SELECT * FROM json_to_recordset(%(awards)s::json) AS award (tier text, first int, last int)
)
SELECT %(scope)s::text, player_id, coalesce(shared_rank, place), NULL, columns, NULL, tier, NULL
FROM (
    SELECT {{place}} AS place, {{shared_rank}} AS shared_rank, player_id, columns, achieved_at
    FROM {{standings}} AS standing WHERE board_id = %(board)s
) AS entry LEFT JOIN awards ON place BETWEEN first AND last
WHERE tier IS NOT NULL OR place <= %(top)s
ORDER BY place

-- name: scopes_of_players
-- In: season, previous_number, players (a JSON list of row IDs). Out: their present and former scopes.
SELECT DISTINCT board.scope
FROM json_array_elements_text(%(players)s::json) AS player,
LATERAL (
    SELECT board_id FROM boards_standing WHERE player_id = player::bigint AND season_id = %(season)s
    UNION
    SELECT board_id FROM boards_finalentry
    WHERE player_id = player::bigint AND revision + 0 = %(previous_number)s
) AS entry
JOIN boards_board AS board ON board.id = entry.board_id AND board.season_id = %(season)s

-- name: last_rewarded_place
SELECT coalesce(max(last_place), 0) FROM boards_finalaward
WHERE board_id = %(board)s AND revision_id + 0 = %(previous_id)s
