-- What the decisions of release 0.1.0 changed after a season was final, and left out of it.

-- Events that have changed between counting and not counting an odd number of times.
INSERT INTO moderation_skippedchange (season_id, player_id, event_id)
SELECT season.id, decision.player_id, decision.event_id
FROM moderation_decision AS decision
CROSS JOIN LATERAL (
    SELECT mode_id, seasons FROM scoring_event WHERE id = decision.event_id OFFSET 0
) AS event
JOIN boards_season AS season
    ON season.mode_id = event.mode_id AND season.slug = ANY (event.seasons) AND is_sealed
JOIN boards_revision AS first ON first.season_id = season.id AND first.number = 1
WHERE decision.created_at > first.created_at
  AND (decision.effect ? 'before') <> (decision.effect ? 'after')
  AND NOT EXISTS (
      SELECT FROM moderation_decision AS later
      WHERE later.player_id = decision.player_id AND later.id >= decision.id
        AND later.effect ? 'correct_final'
        AND (later.event_id IS NULL OR (
            SELECT mode_id = season.mode_id AND season.slug = ANY (seasons)
            FROM scoring_event WHERE id = later.event_id
        ))
  )
GROUP BY season.id, decision.player_id, decision.event_id
HAVING mod(count(*), 2) = 1;

-- Banned players who are still ranked.
INSERT INTO moderation_skippedchange (season_id, player_id, until)
SELECT season_id, player_id, CASE WHEN count(*) = count(ban.ends_at) THEN max(ban.ends_at) END
FROM boards_exclusion AS ban
JOIN boards_standing USING (player_id)
JOIN boards_season AS season ON season.id = season_id AND is_sealed
WHERE is_active
GROUP BY season_id, player_id;
