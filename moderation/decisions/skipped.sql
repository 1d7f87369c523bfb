-- The first four are conditions and values for a query that has the rows `season` and `decision`.

-- name: last_taken_in
-- Release 0.1.0 kept no such row, and the time of the season's first results stands in for it.
coalesce(
    (SELECT decision_id FROM moderation_lastdecisiontakenin WHERE season_id = season.id),
    (SELECT id FROM moderation_decision
     WHERE game_id = (SELECT game_id FROM boards_mode WHERE id = season.mode_id)
       AND created_at < (SELECT min(created_at) FROM boards_revision WHERE season_id = season.id)
     ORDER BY game_id DESC, id DESC LIMIT 1),
    0
)

-- name: is_on_event_of_season
(SELECT mode_id = season.mode_id AND season.slug = ANY (seasons)
 FROM scoring_event WHERE id = decision.event_id) IS TRUE

-- name: is_against_player
-- An invalidation, correction or ban that has not been undone.
decision.action IN ('invalidate', 'correct', 'ban')
AND NOT EXISTS (SELECT FROM moderation_decision WHERE undoes_id = decision.id)
AND NOT EXISTS (
    SELECT FROM moderation_decision AS later
    WHERE later.event_id = decision.event_id AND later.id > decision.id AND later.action = 'undo'
)

-- name: corrected_final
-- It was sent with `correctFinal`, at once or in a repeat.
CASE WHEN decision.event_id IS NULL THEN EXISTS (
    SELECT FROM moderation_decision AS later
    WHERE later.player_id = decision.player_id AND later.id >= decision.id
      AND later.action = 'ban' AND later.effect ? 'correct_final'
) ELSE EXISTS (
    SELECT FROM moderation_decision AS later
    WHERE later.event_id = decision.event_id AND later.id >= decision.id
      AND later.effect ? 'correct_final'
) END

-- name: players
-- In: season, game. Out: those who played in it and have a decision that it has not taken in.
SELECT player_id
FROM boards_season AS season, LATERAL (
    SELECT player_id FROM moderation_decision AS decision
    WHERE game_id = %(game)s AND id > {{last_taken_in}} AND {{is_on_event_of_season}}
    UNION
    SELECT player_id FROM moderation_decision AS decision
    WHERE game_id = %(game)s AND id > {{last_taken_in}} AND event_id IS NULL
      AND coalesce((SELECT action FROM moderation_decision WHERE id = decision.undoes_id), action)
          <> 'dismiss'
      AND EXISTS (
          SELECT FROM scoring_played
          WHERE player_id = decision.player_id AND mode_id + 0 = season.mode_id
            AND season.slug = ANY (seasons)
      )
    UNION
    SELECT player_id FROM boards_exclusion AS ban
    WHERE is_active
      AND EXISTS (SELECT FROM boards_standing WHERE player_id = ban.player_id AND season_id = season.id)
) AS skipped
WHERE season.id = %(season)s
ORDER BY player_id
