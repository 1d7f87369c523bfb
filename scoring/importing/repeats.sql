-- name: last_storing_run
-- In: mode (row ID), game (row ID), slug (the mode's), prefix (of derived event IDs).
-- Out: for the last import that stored rows without IDs, its file's name and how many it stored.
WITH run AS (
    SELECT at, details ->> 'file' AS file FROM boards_auditentry
    WHERE game_id = %(game)s AND target = %(slug)s AND player_id IS NULL AND action = 'scores.import'
      AND at <= (
          SELECT received_at FROM scoring_event
          WHERE mode_id = %(mode)s AND key_id IS NULL AND starts_with(external_id, %(prefix)s)
          ORDER BY received_at DESC LIMIT 1
      )
    ORDER BY at DESC LIMIT 1
)
SELECT file, (
    SELECT count(*) FROM scoring_event
    WHERE mode_id = %(mode)s AND received_at >= run.at AND starts_with(external_id, %(prefix)s)
)
FROM run

-- name: events_at_same_time
-- In: rows (a JSON list of {line, player, at}), game and mode (row IDs), prefix.
-- Out: each row's line with the ID of each imported event that its player has at its time. That
-- event may have been moved by some microseconds, to keep its file's order.
SELECT line, event.external_id
FROM json_to_recordset(%(rows)s::json) AS sent (line bigint, player text, at timestamptz)
CROSS JOIN LATERAL (
    SELECT id FROM boards_player WHERE game_id = %(game)s AND external_id = sent.player LIMIT 1
) AS player
CROSS JOIN LATERAL (
    SELECT external_id, status, mode_id FROM scoring_event_status
    WHERE player_id = player.id AND achieved_at >= sent.at AND achieved_at < sent.at + interval '1 s'
    OFFSET 0
) AS event
WHERE mode_id = %(mode)s AND status <> 'rejected' AND starts_with(event.external_id, %(prefix)s)

-- name: standings_in_season
-- In: rows (a JSON list of {line, player, season}), game and mode (row IDs).
-- Out: each row's line with the ID of the newest event in its player's total for that season.
SELECT line, standing.event_id
FROM json_to_recordset(%(rows)s::json) AS sent (line bigint, player text, season text)
CROSS JOIN LATERAL (
    SELECT id FROM boards_player WHERE game_id = %(game)s AND external_id = sent.player LIMIT 1
) AS player
CROSS JOIN LATERAL (
    SELECT event_id FROM boards_standing
    WHERE player_id = player.id AND season_id = (
        SELECT id FROM boards_season WHERE mode_id = %(mode)s AND slug = sent.season
    )
    LIMIT 1
) AS standing
