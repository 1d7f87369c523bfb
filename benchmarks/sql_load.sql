-- The rows that the API would have stored for one event of each player of population.py.
-- Each is in key order. The mode, season, board and key are the install's only ones.

-- name: generated
-- In: players, stride, shuffle, uuids. Events arrive in batches of 1,000, ten batches a second.
(
    SELECT n + 1 AS id, n,
           CASE WHEN %(uuids)s THEN md5(n::text)::uuid::text
                ELSE chr(112 + n / 10000000) || lpad(mod(n, 10000000)::text, 7, '0') END AS player_id,
           chr(110 + n / 10000000) || lpad(mod(n, 10000000)::text, 7, '0') AS name,
           (%(players)s - mod(n::bigint * %(shuffle)s, %(players)s)) * %(stride)s AS score,
           encode(int8send(hashint4extended(n, 1)) || int4send(n), 'hex') AS event_id,
           %(starts_at)s + n / 1000 * interval '100 ms' AS at,
           %(starts_at_us)s + n / 1000 * 100000::bigint AS at_us
    -- In the select list it yields rows one by one. In FROM it would first write them all to disk.
    FROM (SELECT generate_series(0, %(players)s::int - 1) AS n) AS numbers
) AS generated

-- name: boards_player
INSERT INTO boards_player (id, game_id, external_id, name, described_at)
SELECT id, %(game)s, player_id, name, at FROM {{generated}}

-- name: scoring_event
INSERT INTO scoring_event (
    id, mode_id, player_id, key_id, received_at, achieved_at, external_id, columns, seasons
)
SELECT id, %(mode)s, id, %(key)s, at, at, event_id, ARRAY[score], ARRAY[%(season_slug)s::text]
FROM {{generated}}

-- name: scoring_receipt
-- As evenly spread as the real hashes, which PostgreSQL cannot work out.
INSERT INTO scoring_receipt (id_hash, meaning_hash, event_id, mode_id)
SELECT encode(int8send(hashint4extended(n, 2)) || int8send(hashint4extended(n, 3)), 'hex')::uuid,
       hashint4extended(n, 4), id, %(mode)s
FROM {{generated}}

-- name: boards_standing
-- The member is as boards/ranking/ordering.py draws a public player without a country.
INSERT INTO boards_standing (player_id, season_id, board_id, moved, member)
SELECT id, %(season)s, %(board)s, true,
       int8send(score # 9223372036854775807) || int8send(at_us) || textsend(player_id)
           || '\x00702020'::bytea || textsend(name)
FROM {{generated}}

-- name: owners
SELECT mode.game_id AS game, mode.id AS mode, season.id AS season, season.slug AS season_slug,
       board.id AS board, (SELECT key_id FROM scoring_event) AS key, season.starts_at,
       (extract(epoch FROM season.starts_at) * 1000000)::bigint AS starts_at_us
FROM boards_board AS board
JOIN boards_season AS season ON season.id = board.season_id
JOIN boards_mode AS mode ON mode.id = season.mode_id

-- name: indexes
-- In: table. Out: how to drop each of its indexes, and how to make it again.
SELECT CASE WHEN own.oid IS NULL THEN format('DROP INDEX %%s', indexrelid::regclass)
            ELSE format('ALTER TABLE %%s DROP CONSTRAINT %%I', indrelid::regclass, conname) END,
       CASE WHEN own.oid IS NULL THEN replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ')
            ELSE format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', indrelid::regclass, conname,
                        pg_get_constraintdef(own.oid)) END
FROM pg_index
LEFT JOIN pg_constraint AS own ON conindid = indexrelid AND conrelid = indrelid
WHERE indrelid = %(table)s::regclass

-- name: finish
WITH superseded AS (DELETE FROM scoring_outboxrecord)
UPDATE boards_board
SET player_count = %(players)s, event_count = %(players)s, version = version + 1
RETURNING setval('scoring_event_id_seq', %(players)s), setval('boards_player_id_seq', %(players)s)
