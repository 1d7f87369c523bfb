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
