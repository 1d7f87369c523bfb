-- The rows that the API would have stored for one event of each player of population.py, and for any
-- further events, which go to the players in turn and are worse than their first.
-- Each is in key order. The mode, season, board and key are the install's only ones.

-- name: generated
-- In: players, stride, shuffle, uuids. Events arrive in batches of 1,000, ten batches a second.
(
    SELECT n + 1 AS id, n,
           CASE WHEN %(uuids)s THEN md5(n::text)::uuid::text
                ELSE chr(112 + n / 10000000) || lpad(mod(n, 10000000)::text, 7, '0') END AS player_id,
           chr(110 + n / 10000000) || lpad(mod(n, 10000000)::text, 7, '0') AS name,
           (%(players)s - mod(n::bigint * %(shuffle)s, %(players)s)) * %(stride)s AS score,
           %(starts_at)s + n / 1000 * interval '100 ms' AS at,
           %(starts_at_us)s + n / 1000 * 100000::bigint AS at_us
    -- In the select list it yields rows one by one. In FROM it would first write them all to disk.
    FROM (SELECT generate_series(0, %(players)s::int - 1) AS n) AS numbers
) AS generated

-- name: events
-- In: the same, events, partition_events, partition_ids.
(
    SELECT n, n / %(partition_events)s * %(partition_ids)s + mod(n, %(partition_events)s) + 1 AS id,
           mod(n, %(players)s) AS player, %(starts_at)s + n / 1000 * interval '100 ms' AS at
    FROM (SELECT generate_series(0, %(events)s::int - 1) AS n) AS numbers
) AS event

-- name: note_partition
-- In: partition_events, partition_ids, number, starts_at. The one before it is then closed.
WITH opened AS (
    INSERT INTO scoring_partition (first_id) VALUES (%(number)s::bigint * %(partition_ids)s)
)
UPDATE scoring_partition
SET last_received_at =
    %(starts_at)s + (%(number)s::bigint * %(partition_events)s - 1) / 1000 * interval '100 ms'
WHERE first_id = (%(number)s::bigint - 1) * %(partition_ids)s

-- name: boards_player
INSERT INTO boards_player (id, game_id, external_id, name, described_at)
SELECT id, %(game)s, player_id, name, at FROM {{generated}}

-- name: scoring_storedevent
INSERT INTO scoring_storedevent (
    id, mode_id, player_id, context_id, received_at, achieved_at, external_uuid, score
)
SELECT id, %(mode)s, player + 1, %(context)s, at, at,
       encode(int8send(hashint4extended(n, 1)) || int8send(n), 'hex')::uuid,
       (%(players)s - mod(player::bigint * %(shuffle)s, %(players)s)) * %(stride)s - n / %(players)s
FROM {{events}}

-- name: scoring_receipt
-- As evenly spread as the real hashes, which PostgreSQL cannot work out. They rise, so their index
-- needs no sorting.
INSERT INTO scoring_receipt (id_hash, meaning_hash, event_id, mode_id)
SELECT encode(
           substr(int8send(n * (4294967296 * 16777216 / %(events)s)), 2) || '\x00'::bytea
               || int8send(hashint4extended(n, 3)),
           'hex'
       )::uuid,
       hashint4extended(n, 4), id, %(mode)s
FROM {{events}}

-- name: boards_standing
-- The member is as boards/ranking/ordering.py draws a public player without a country.
INSERT INTO boards_standing (player_id, season_id, board_id, moved, member)
SELECT id, %(season)s, %(board)s, true,
       int8send(score # 9223372036854775807) || int8send(at_us) || textsend(player_id)
           || '\x00702020'::bytea || textsend(name)
FROM {{generated}}

-- name: owners
SELECT mode.game_id AS game, mode.id AS mode, season.id AS season,
       board.id AS board, (SELECT id FROM scoring_eventcontext) AS context, season.starts_at,
       (extract(epoch FROM season.starts_at) * 1000000)::bigint AS starts_at_us
FROM boards_board AS board
JOIN boards_season AS season ON season.id = board.season_id
JOIN boards_mode AS mode ON mode.id = season.mode_id

-- name: indexes
-- In: table. Out: how to drop each of its indexes, and how to make it again. Inserts at random places
-- leave an index's pages about two thirds full, so the two that get those are built that way.
SELECT CASE WHEN own.oid IS NULL THEN format('DROP INDEX %%s', indexrelid::regclass)
            ELSE format('ALTER TABLE %%s DROP CONSTRAINT %%I', indrelid::regclass, conname) END,
       CASE WHEN own.oid IS NULL THEN replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ') || filling
            ELSE format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', indrelid::regclass, conname,
                        pg_get_constraintdef(own.oid)) || filling END
FROM pg_index
CROSS JOIN concat(CASE WHEN indexrelid::regclass::text IN ('scoring_receipt_pkey', 'events_by_player')
                       THEN ' WITH (fillfactor = 69)' END) AS filling
LEFT JOIN pg_constraint AS own ON conindid = indexrelid AND conrelid = indrelid
WHERE indrelid = %(table)s::regclass

-- name: finish
WITH superseded AS (DELETE FROM scoring_outboxrecord)
UPDATE boards_board
SET player_count = %(players)s, event_count = %(events)s, version = version + 1
RETURNING setval('scoring_event_id_seq', (SELECT max(id) FROM scoring_storedevent)),
          setval('boards_player_id_seq', %(players)s)
