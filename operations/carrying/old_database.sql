-- These use only what every release has stored, since the old database may not have been upgraded.
-- `game` is a row ID of the old database, and `since` is a little before the backup.
-- `erased_here` has the row IDs of its players who have been erased in the restored database alone.

-- name: lift_time_limits
SELECT set_config('statement_timeout', '0', true) AS statement,
       set_config('idle_in_transaction_session_timeout', '0', true) AS idle

-- name: server_and_database
SELECT pg_postmaster_start_time() AS started_at, current_database()::text AS name

-- name: games
SELECT id, slug, title, secret FROM boards_game ORDER BY id

-- name: staff
SELECT username, password, is_active, is_staff, is_superuser FROM auth_user

-- name: keys
SELECT role, name, prefix, digest, modes, scopes, rate, created_at, revoked_at
FROM boards_apikey WHERE game_id = %(game)s ORDER BY id

-- name: private_modes
SELECT slug FROM boards_mode WHERE game_id = %(game)s AND rules -> 'public' = 'false'

-- name: changes_of_set_up
-- In: game, backup_at. The changes that people made to modes, seasons, webhooks and rate limits.
SELECT action, target FROM boards_auditentry
WHERE game_id = %(game)s AND at > %(backup_at)s AND actor <> 'schedule' AND action IN (
    'mode.create', 'mode.update', 'mode.delete', 'season.create', 'season.update', 'season.open',
    'season.closed', 'season.delete', 'webhook.create', 'webhook.update', 'webhook.delete',
    'webhook.rotate', 'key.limit'
)
GROUP BY action, target ORDER BY min(id)

-- name: unfinished_bulks
-- In: game, backup_at. Those that the backup has go on by themselves.
SELECT id, action, actor, created_at FROM moderation_bulk
WHERE game_id = %(game)s AND finished_at IS NULL AND created_at > %(backup_at)s ORDER BY id

-- name: results_overtaken
-- In: game, backup_at. Out: the seasons that were finalized after the backup, and then had a player
-- on their boards erased or decided on. That happens here before they are finalized again.
SELECT mode.slug AS mode, season.slug AS season
FROM boards_revision AS revision
JOIN boards_season AS season ON season.id = revision.season_id
JOIN boards_mode AS mode ON mode.id = season.mode_id AND mode.game_id = %(game)s
WHERE revision.number = 1 AND revision.created_at > %(backup_at)s AND revision.tiers <> '[]'
  AND EXISTS (
    SELECT FROM boards_finalentry AS entry JOIN boards_board AS board ON board.id = entry.board_id
    WHERE board.season_id = season.id AND entry.player_id IN (
        SELECT player_id FROM moderation_decision
        WHERE game_id = %(game)s AND created_at > revision.created_at AND action <> 'dismiss'
        UNION
        SELECT player_id FROM boards_auditentry
        WHERE game_id = %(game)s AND at > revision.created_at AND action = 'player.erase'
        UNION
        SELECT unnest(%(erased_here)s::bigint[])
    ) AND (
        -- Somebody below every prize changes no winner by leaving.
        entry.place <= (SELECT max(last_place) FROM boards_finalaward WHERE board_id = board.id)
        OR EXISTS (
            SELECT FROM moderation_decision
            WHERE player_id = entry.player_id AND created_at > revision.created_at
              AND action NOT IN ('dismiss', 'ban')
        )
    )
  )
ORDER BY revision.id

-- name: players_with_hashes
-- In: game, secret (the game's), hashes.
SELECT id, external_id AS player_id, name FROM boards_player
WHERE game_id = %(game)s
  AND sha256(%(secret)s || convert_to(external_id, 'UTF8')) IN (SELECT unnest(%(hashes)s::bytea[]))

-- name: erasures
SELECT id_hash, max(erased_at) AS erased_at FROM boards_erasedid
WHERE game_id = %(game)s AND erased_at > %(since)s GROUP BY id_hash

-- name: erased_among_events
-- In: hashes (of event IDs). Out: those whose player has been erased.
SELECT replace(receipt.id_hash::text, '-', '') AS hash
FROM scoring_receipt AS receipt
JOIN scoring_event AS event ON event.id = receipt.event_id
JOIN boards_player AS player ON player.id = event.player_id
WHERE receipt.id_hash = ANY (%(hashes)s::uuid[]) AND player.external_id IS NULL

-- name: bans_of_the_erased
-- In: game, secret (the game's).
SELECT coalesce(id_hash, sha256(%(secret)s || convert_to(external_id, 'UTF8'))) AS id_hash,
       starts_at, ends_at, is_active
FROM boards_exclusion AS ban JOIN boards_player AS player ON player.id = ban.player_id
WHERE game_id = %(game)s AND (id_hash IS NOT NULL OR player.id = ANY (%(erased_here)s::bigint[]))

-- name: hidden_players
SELECT external_id AS player_id, visibility FROM boards_player
WHERE game_id = %(game)s AND visibility <> 'public' AND external_id IS NOT NULL
  AND id <> ALL (%(erased_here)s::bigint[])

-- name: public_among_players
-- In: game, players (IDs).
SELECT external_id AS player_id, visibility FROM boards_player
WHERE game_id = %(game)s AND external_id = ANY (%(players)s::text[]) AND visibility = 'public'
  AND id <> ALL (%(erased_here)s::bigint[])

-- name: decisions
-- A ban passes to whoever takes up an erased player's ID, so its player is found through the ban.
-- `latest_at` is the newest time so far: two decisions at once may be dated in the other order.
-- An undo that was taken on to final boards names no decision: it repeats the undo before it.
SELECT decision.id, decision.created_at, decision.action, decision.actor, decision.reason,
       decision.effect, decision.bulk_id, decision.event_id, player.external_id AS player_id,
       (SELECT slug FROM boards_mode WHERE id = "case".mode_id) AS mode,
       undone.created_at AS undone_at, undone.action AS undone_action,
       undone.effect ? 'correct_final' AS undone_corrected_final,
       max(decision.created_at) OVER (ORDER BY decision.id) AS latest_at
FROM moderation_decision AS decision
LEFT JOIN moderation_case AS "case" ON "case".id = decision.case_id
LEFT JOIN moderation_decision AS undone ON decision.action = 'undo' AND undone.id = coalesce(
    decision.undoes_id,
    (SELECT undoes_id FROM moderation_decision AS earlier
     WHERE player_id = decision.player_id AND event_id IS NOT DISTINCT FROM decision.event_id
       AND id < decision.id AND undoes_id IS NOT NULL
     ORDER BY id DESC LIMIT 1)
)
JOIN boards_player AS player ON player.id = coalesce(
    (SELECT player_id FROM boards_exclusion
     WHERE id = (coalesce(undone.effect, decision.effect) #>> '{exclusions, 0, 0}')::bigint),
    decision.player_id
)
WHERE decision.game_id = %(game)s AND decision.created_at > %(since)s
  AND player.external_id IS NOT NULL AND player.id <> ALL (%(erased_here)s::bigint[])
ORDER BY decision.id

-- name: replacements
-- Out: each event that a correction added, and the one that it replaced.
SELECT (effect ->> 'replacement')::bigint AS replacement, event_id AS replaced
FROM moderation_decision WHERE game_id = %(game)s AND action = 'correct'

-- name: bulk
-- In: bulk (row ID).
SELECT action, actor, reason, selection, total, done, decided, created_at, finished_at
FROM moderation_bulk WHERE id = %(bulk)s

-- name: events
-- In: events (row IDs). Out, in the order of their arrival: all that storing them again needs.
SELECT event.id, event.external_id AS event_id, mode.slug AS mode, player.external_id AS player_id,
       event.columns, (mode.rules ->> 'decimals')::int AS decimals, event.achieved_at, event.scope,
       event.team_id, event.metadata, event.producer_id, key.prefix AS key_prefix,
       player.name, player.country
FROM scoring_event AS event
JOIN boards_mode AS mode ON mode.id = event.mode_id
JOIN boards_player AS player ON player.id = event.player_id
LEFT JOIN boards_apikey AS key ON key.id = event.key_id
WHERE event.id = ANY (%(events)s::bigint[]) AND event.external_id IS NOT NULL
ORDER BY event.id

-- name: receipts
-- In: hashes (of event IDs). It is also run on the restored database.
SELECT replace(id_hash::text, '-', '') AS hash, meaning_hash, event_id
FROM scoring_receipt WHERE id_hash = ANY (%(hashes)s::uuid[])

-- name: open_reports
-- A reporter who has been erased has no ID, and their words are gone.
SELECT mode.slug AS mode, player.external_id AS player_id, reporter.external_id AS reporter_id,
       report.reporter_id IS NOT NULL AS is_by_player, key.prefix AS key_prefix, report.event_id,
       CASE WHEN report.reporter_id IS NULL OR reporter.id IS NOT NULL THEN report.reason END AS reason,
       report.created_at
FROM moderation_case AS "case"
JOIN moderation_report AS report ON report.case_id = "case".id
JOIN boards_mode AS mode ON mode.id = "case".mode_id
JOIN boards_player AS player ON player.id = "case".player_id
JOIN boards_apikey AS key ON key.id = report.key_id
LEFT JOIN boards_player AS reporter ON reporter.id = report.reporter_id
    AND reporter.id <> ALL (%(erased_here)s::bigint[])
WHERE "case".game_id = %(game)s AND "case".state = 'open' AND report.created_at > %(since)s
  AND player.external_id IS NOT NULL AND player.id <> ALL (%(erased_here)s::bigint[])
ORDER BY report.id
