-- The same as `boards.profiles.players.hash_player_id`.
CREATE FUNCTION boards_hash_player_id(game bigint, player text) RETURNS bytea
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN sha256((SELECT secret FROM boards_game WHERE id = game) || convert_to(player, 'UTF8'));
END $$;

CREATE FUNCTION boards_is_erased_since(game bigint, player text, since timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    wanted bytea := boards_hash_player_id(game, player);
BEGIN
    RETURN EXISTS (SELECT FROM boards_erasedid WHERE id_hash = wanted AND erased_at > since);
END $$;

-- Release 0.1.0 forgot an erasure after 7 days, unless a ban still held the hash of the player's ID.
INSERT INTO boards_erasedid (game_id, id_hash, erased_at)
SELECT entry.game_id, ban.id_hash, max(entry.at)
FROM boards_exclusion AS ban
JOIN boards_auditentry AS entry ON entry.player_id = ban.player_id AND entry.action = 'player.erase'
WHERE ban.id_hash IS NOT NULL
  AND NOT EXISTS (SELECT FROM boards_erasedid WHERE id_hash = ban.id_hash)
GROUP BY entry.game_id, ban.id_hash;

-- Whether `edited` is `original`, or `original` with some parts replaced by "[erased]".
CREATE FUNCTION boards_is_redaction(original text, edited text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT original IS NOT DISTINCT FROM edited OR (
        original LIKE replace(regexp_replace(edited, '([\\%_])', '\\\1', 'g'), '[erased]', '_%')
    ) IS TRUE
$$;

-- Differs between a database and any that its dump is loaded into, and stays the same through a
-- restart, a failover and pg_upgrade. Object IDs alone can repeat in a new cluster, so it adds the
-- transaction that wrote the row: loading a dump writes that row again.
CREATE FUNCTION boards_database_identity(written_by xid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(
        '-', 'boards_board'::regclass::oid,
        (SELECT oid FROM pg_database WHERE datname = current_database()), written_by
    )
$$;

-- Release 0.1.0 put both object IDs in the name of each run. If those of the last run are not the
-- present ones, this is a dump of it that has just been loaded.
INSERT INTO boards_databaseidentity (identity)
SELECT CASE WHEN (SELECT name FROM boards_databaserun ORDER BY start DESC LIMIT 1) NOT LIKE concat_ws(
                '-', '%', 'boards_board'::regclass::oid,
                (SELECT oid FROM pg_database WHERE datname = current_database())
            )
       THEN 'restored' ELSE boards_database_identity(pg_current_xact_id()::xid) END;

-- That release kept no record of when it worked, so its last event or change stands in.
INSERT INTO boards_intake (name, cause, working_at)
SELECT 'web', 'outage', least(now(), last_at)
FROM greatest(
    (SELECT received_at FROM scoring_event ORDER BY id DESC LIMIT 1),
    (SELECT at FROM boards_auditentry ORDER BY id DESC LIMIT 1)
) AS last_at
WHERE last_at IS NOT NULL;

-- The rules of each rollover so far are the last that the audit trail recorded before it.
UPDATE boards_leagueseason AS league
SET rules = (
    SELECT schedule -> 'league'
    FROM boards_season AS season
    JOIN boards_mode AS mode ON mode.id = season.mode_id,
    LATERAL (
        SELECT max(id) AS id FROM boards_auditentry
        WHERE game_id = mode.game_id AND target = mode.slug || ':' || season.slug
          AND player_id IS NULL AND action = 'season.rolled_over'
    ) AS rollover,
    LATERAL (
        SELECT details #> '{rules,schedules}' AS schedules FROM boards_auditentry
        WHERE game_id = mode.game_id AND target = mode.slug AND player_id IS NULL
          AND action IN ('mode.create', 'mode.update') AND id < rollover.id
          AND details #> '{rules,schedules}' IS NOT NULL
        ORDER BY id DESC LIMIT 1
    ) AS saved,
    jsonb_array_elements(saved.schedules) AS schedule
    WHERE season.id = league.season_id AND schedule ->> 'every' = season.every
)
WHERE stage = 3;
