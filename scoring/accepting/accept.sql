-- Rows come as one JSON list. They are locked in sorted order, or overlapping batches deadlock.

-- name: claim_ids
-- Out: the hash and the event's row ID, for each event ID that was unused. Row IDs rise in the
-- order sent. A racing claim makes this wait, and then leaves the ID to the winner. The IDs of a
-- deleted mode are free at once, whether or not their receipts have been cleared away.
WITH claims AS MATERIALIZED (
    SELECT hash, meaning, mode, nextval('scoring_event_id_seq') AS id
    FROM json_to_recordset(%(receipts)s::json) AS sent (hash uuid, meaning bigint, mode bigint)
)
INSERT INTO scoring_receipt (id_hash, meaning_hash, mode_id, event_id)
SELECT hash, meaning, mode, id FROM claims ORDER BY hash
ON CONFLICT (id_hash) DO UPDATE
    SET meaning_hash = excluded.meaning_hash, mode_id = excluded.mode_id, event_id = excluded.event_id
    WHERE NOT EXISTS (SELECT FROM boards_mode WHERE id = scoring_receipt.mode_id)
RETURNING encode(uuid_send(id_hash), 'hex'), event_id

-- name: mark_seasons
INSERT INTO boards_season (mode_id, slug, every, starts_at, ends_at, state, has_scores)
SELECT mode, slug, every, starts_at, ends_at, 'scheduled', true
FROM json_to_recordset(%(seasons)s::json)
    AS sent (mode bigint, slug text, every text, starts_at timestamptz, ends_at timestamptz)
ORDER BY mode, slug
ON CONFLICT (mode_id, slug) DO UPDATE SET has_scores = true WHERE NOT boards_season.has_scores

-- name: save_players
-- Out: game, player ID and row ID for each. A known player with nothing newer to say is not
-- written or locked.
WITH sent AS MATERIALIZED (
    SELECT sent.game, sent.player, known.id,
           CASE WHEN name_at >= known.since THEN sent.name END AS name,
           CASE WHEN country_at >= known.since THEN sent.country END AS country,
           sent.name AS first_name, sent.country AS first_country,
           greatest(name_at, country_at) AS at
    FROM json_to_recordset(%(players)s::json) AS sent (
        game bigint, player text, name text, name_at timestamptz, country text,
        country_at timestamptz
    )
    LEFT JOIN LATERAL (
        SELECT id, coalesce(described_at, '-infinity') AS since FROM boards_player
        WHERE game_id = sent.game AND external_id = sent.player LIMIT 1
    ) AS known ON true
), written AS (
    INSERT INTO boards_player AS player (game_id, external_id, name, country, described_at)
    SELECT game, player,
           CASE WHEN id IS NULL THEN first_name ELSE name END,
           CASE WHEN id IS NULL THEN first_country ELSE country END,
           at
    FROM sent
    WHERE id IS NULL OR name IS NOT NULL OR country IS NOT NULL
    ORDER BY game, player COLLATE "C"
    ON CONFLICT (game_id, external_id) DO UPDATE SET
        name = CASE WHEN excluded.described_at < player.described_at THEN player.name
                    ELSE coalesce(excluded.name, player.name) END,
        country = CASE WHEN excluded.described_at < player.described_at THEN player.country
                       ELSE coalesce(excluded.country, player.country) END,
        described_at = greatest(excluded.described_at, player.described_at)
    RETURNING game_id, external_id, id
)
SELECT game_id, external_id, id FROM written
UNION ALL
SELECT game, player COLLATE "C", id FROM sent
WHERE id IS NOT NULL AND name IS NULL AND country IS NULL

-- name: insert_events
WITH sent AS (
    SELECT * FROM json_to_recordset(%(events)s::json) AS sent (
        id bigint, mode bigint, player bigint, key bigint, at timestamptz, text text,
        columns bigint[], seasons text[], scope text, team text, producer text, metadata text,
        awaited boolean
    )
), events AS (
    INSERT INTO scoring_event (
        id, mode_id, player_id, key_id, received_at, achieved_at, external_id, columns, seasons,
        scope, team_id, producer_id, metadata
    )
    SELECT id, mode, player, key, %(now)s, at, text, columns, seasons, scope, team, producer,
           metadata
    FROM sent
)
INSERT INTO scoring_inboxitem (mode_id, id, player_id, due_at, is_event, is_awaited)
SELECT mode, id, player, transaction_timestamp(), true, awaited FROM sent

-- name: stored
-- Out: for each of the hashes that is in use, what its event means and how it stands.
SELECT hash, receipt.meaning_hash, event.id, event.mode_id, event.status, event.seasons,
       event.reason
FROM json_array_elements_text(%(hashes)s::json) AS hash,
LATERAL (SELECT * FROM scoring_receipt WHERE id_hash = hash::uuid LIMIT 1) AS receipt,
LATERAL (SELECT * FROM scoring_event_status WHERE id = receipt.event_id LIMIT 1) AS event
WHERE EXISTS (SELECT FROM boards_mode WHERE id = receipt.mode_id)
