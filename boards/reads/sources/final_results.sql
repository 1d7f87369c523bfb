-- name: board
-- In: season (row ID), scope, revision (null for the latest).
-- Out: one row, even for a board that never had a score.
SELECT board.id, coalesce(final.revision, %(revision)s::int),
       greatest(board.version, boards_run_start()), coalesce(final.player_count, 0), final.checksum
FROM (SELECT) AS always
LEFT JOIN (boards_board AS board JOIN boards_finalboard AS final ON final.board_id = board.id)
    ON board.season_id = %(season)s AND board.scope = %(scope)s
    AND final.revision = coalesce(
        %(revision)s::int, (SELECT revision FROM boards_season WHERE id = %(season)s)
    )

-- name: between
-- Out: columns, time, metadata, then the arguments of `Identity.of`.
SELECT entry.columns, entry.achieved_at, entry.metadata,
       player.id, external_id, visibility, entry.country, name
FROM boards_finalentry AS entry,
LATERAL (SELECT * FROM boards_player WHERE id = entry.player_id LIMIT 1) AS player
WHERE board_id = %(board)s AND revision = %(revision)s AND place BETWEEN %(first)s AND %(last)s
ORDER BY place

-- name: find
-- In: game, board, revision, players (a JSON list of player IDs). Out: place, then as above.
SELECT place, entry.columns, entry.achieved_at, entry.metadata,
       player.id, external_id, visibility, entry.country, name
FROM json_array_elements_text(%(players)s::json) WITH ORDINALITY AS asked (player_id, number),
LATERAL (
    SELECT * FROM boards_player WHERE game_id = %(game)s AND external_id = asked.player_id LIMIT 1
) AS player,
-- The revision is tested outside, or a board too new for statistics is searched by place.
LATERAL (
    SELECT * FROM boards_finalentry WHERE player_id = player.id AND board_id = %(board)s OFFSET 0
) AS entry
WHERE revision = %(revision)s
ORDER BY number

-- name: ranks
-- In: board, revision, places (a JSON list). Out: the shared rank of each, in order.
SELECT (
    SELECT shared_rank FROM boards_finalentry
    WHERE board_id = %(board)s AND revision = %(revision)s AND place = asked.place::int
)
FROM json_array_elements_text(%(places)s::json) WITH ORDINALITY AS asked (place, number)
ORDER BY number

-- name: first_ranked
-- In: board, revision, count, rank. Out: the first place with that shared rank or a later one, or
-- else count + 1. Ranks never fall along the places, so halving finds it without an index of them.
WITH RECURSIVE span (low, high) AS (
    SELECT 1, %(count)s::int + 1
    UNION ALL
    SELECT CASE WHEN is_ahead THEN middle + 1 ELSE low END,
           CASE WHEN is_ahead THEN high ELSE middle END
    FROM span, LATERAL (SELECT low + (high - low) / 2 AS middle) AS halved,
    LATERAL (
        SELECT shared_rank < %(rank)s::bigint AS is_ahead FROM boards_finalentry
        WHERE board_id = %(board)s AND revision = %(revision)s AND place = middle
        LIMIT 1
    ) AS entry
    WHERE low < high
)
SELECT max(low) FROM span

-- name: place_of
-- In: game, board, revision, and player (ID) or else row (the row ID of an erased player).
SELECT place FROM (
    SELECT place, revision FROM boards_finalentry
    WHERE board_id = %(board)s AND player_id = coalesce(%(row)s::bigint, (
        SELECT id FROM boards_player WHERE game_id = %(game)s AND external_id = %(player)s
    ))
    OFFSET 0
) AS entry
WHERE revision = %(revision)s

-- name: keys_at
-- In: board, revision, places (a JSON list). Out: the columns and time of each, in order.
SELECT entry.columns, entry.achieved_at
FROM json_array_elements_text(%(places)s::json) WITH ORDINALITY AS asked (place, number),
LATERAL (
    SELECT * FROM boards_finalentry
    WHERE board_id = %(board)s AND revision = %(revision)s AND place = asked.place::int
    LIMIT 1
) AS entry
ORDER BY number

-- name: ahead_of
-- In: board, revision, count, and JSON lists of bounds (in hex) and of the ordering's masks.
-- Out: for each bound in order, how many sort keys are before it, found by halving.
WITH RECURSIVE span (number, bound, low, high) AS (
    SELECT number, decode(bound, 'hex'), 1, %(count)s::int + 1
    FROM json_array_elements_text(%(bounds)s::json) WITH ORDINALITY AS asked (bound, number)
    UNION ALL
    SELECT number, bound, CASE WHEN is_ahead THEN middle + 1 ELSE low END,
           CASE WHEN is_ahead THEN high ELSE middle END
    FROM span, LATERAL (SELECT low + (high - low) / 2 AS middle) AS halved,
    LATERAL (
        SELECT (
            SELECT string_agg(int8send(columns[at] # mask::bigint), '' ORDER BY at)
            FROM json_array_elements_text(%(masks)s::json) WITH ORDINALITY AS masks (mask, at)
        ) || int8send((extract(epoch FROM achieved_at) * 1000000)::bigint) < bound AS is_ahead
        FROM boards_finalentry
        WHERE board_id = %(board)s AND revision = %(revision)s AND place = middle
        LIMIT 1
    ) AS entry
    WHERE low < high
)
SELECT max(low) - 1 FROM span GROUP BY number ORDER BY number
