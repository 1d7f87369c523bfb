-- name: pages
-- In: pages, a JSON list of [game's row ID, player ID, mode IDs or null, ends, board, limit]; a page
-- begins after those two numbers. `no_end` stands for the end of a season that has none.
-- Out: the page's number, then the fields of `_Row`, in order. An archived board has its final entry.
SELECT number - 1, listed.ends, listed.board_id, listed.mode, listed.scope,
       listed.slug, listed.every, listed.starts_at, listed.ends_at,
       final.rank, final.player_count, greatest(listed.version, (SELECT boards_run_start())),
       final.columns, final.achieved_at, final.metadata
FROM json_array_elements(%(pages)s::json) WITH ORDINALITY AS pages (asked, number)
CROSS JOIN LATERAL (
    SELECT id FROM boards_player
    WHERE game_id = (asked ->> 0)::bigint AND external_id = asked ->> 1
    LIMIT 1
) AS player
CROSS JOIN LATERAL (
    SELECT paged.*, board.scope, board.version,
           (SELECT slug FROM boards_mode WHERE id = paged.mode_id) AS mode
    FROM (
        -- A player's history costs a walk of two indexes. Only the page's entries are read.
        SELECT ends, board_id, season.*, board_id = ANY (stood_on) AS has_standing
        FROM (
            SELECT season_id, array_agg(DISTINCT board_id) AS boards,
                   array_agg(board_id) FILTER (WHERE is_standing) AS stood_on
            FROM (
                SELECT season_id, board_id, true AS is_standing FROM boards_standing
                WHERE player_id = player.id
                UNION ALL
                SELECT (SELECT season_id FROM boards_board WHERE id = board_id), board_id, false
                FROM boards_finalentry WHERE player_id = player.id
            ) AS own
            GROUP BY season_id
        ) AS played,
        LATERAL (
            SELECT mode_id, slug, every, starts_at, ends_at, state, revision FROM boards_season
            WHERE id = played.season_id LIMIT 1
        ) AS season,
        LATERAL (
            SELECT coalesce((extract(epoch FROM ends_at) * 1000000)::bigint, %(no_end)s) AS ends
            OFFSET 0
        ) AS ending,
        unnest(boards) AS board_id
        WHERE (-ends, board_id) > (-(asked ->> 3)::bigint, (asked ->> 4)::bigint)
          AND (asked ->> 2 IS NULL OR season.mode_id = ANY (ARRAY(
              SELECT id FROM boards_mode
              WHERE game_id = (asked ->> 0)::bigint
                AND slug = ANY (ARRAY(SELECT json_array_elements_text(asked -> 2)))
          )))
        ORDER BY ends DESC, board_id
        OFFSET 0
    ) AS paged,
    LATERAL (SELECT scope, version FROM boards_board WHERE id = paged.board_id LIMIT 1) AS board
    WHERE CASE WHEN has_standing THEN true ELSE (
        SELECT true FROM boards_playerresult
        WHERE player_id = player.id AND board_id = paged.board_id AND is_archived_standing LIMIT 1
    ) END
    ORDER BY ends DESC, board_id
    LIMIT (asked ->> 5)::int
) AS listed
LEFT JOIN LATERAL (
    SELECT coalesce(entry.shared_rank, entry.place) AS rank, entry.*, (
        SELECT player_count FROM boards_finalboard
        WHERE board_id = listed.board_id AND revision = listed.revision
    )
    -- The revision is tested outside, or a board too new for statistics is searched by place.
    FROM (
        SELECT * FROM boards_finalentry
        WHERE listed.state = 'archived' AND player_id = player.id AND board_id = listed.board_id
        OFFSET 0
    ) AS entry
    WHERE entry.revision = boards_entries_revision(listed.board_id, listed.revision)
    LIMIT 1
) AS final ON true
ORDER BY number, listed.ends DESC, listed.board_id
