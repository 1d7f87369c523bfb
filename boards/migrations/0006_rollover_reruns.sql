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
