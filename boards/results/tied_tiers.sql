-- name: spans
-- In: boards, a JSON list of {board, tiers}; a tier is {id, from_rank, and to_rank or to_place}.
-- Out: each run of ties that get the same tier: board, tier, first and last place, first and last
-- rank. They come in the order asked.
SELECT asked.board, span.*
FROM ROWS FROM (json_to_recordset(%(boards)s::json) AS (board bigint, tiers json))
    WITH ORDINALITY AS asked (board, sent, number),
LATERAL (
    WITH tiers AS MATERIALIZED (
        SELECT * FROM ROWS FROM (
            json_to_recordset(sent) AS (id text, from_rank int, to_rank int, to_place bigint)
        ) WITH ORDINALITY AS tier (id, from_rank, to_rank, to_place, number)
    ), ties AS (
        SELECT rank, (sum(count(*)) OVER (ORDER BY rank))::bigint AS last, count(*) AS size
        FROM (
            -- With `=`, the planner would assume a board of average size and scan the table.
            SELECT {{shared_rank}} AS rank FROM boards_standing
            WHERE board_id BETWEEN asked.board AND asked.board
        ) AS entry
        GROUP BY rank
    ), won AS MATERIALIZED (
        SELECT rank, last - size + 1 AS first, last, (
            SELECT id FROM tiers
            WHERE rank >= from_rank AND (rank <= to_rank OR last - size < to_place)
            ORDER BY tiers.number LIMIT 1
        ) AS tier
        FROM ties
        WHERE rank <= (SELECT max(to_rank) FROM tiers)
           OR last - size < (SELECT max(to_place) FROM tiers)
    )
    SELECT tier, min(first) AS first, max(last), min(rank), max(rank)
    FROM (
        SELECT *, row_number() OVER (ORDER BY rank)
                  - row_number() OVER (PARTITION BY tier ORDER BY rank) AS run
        FROM won
    ) AS tie
    WHERE tier IS NOT NULL
    GROUP BY tier, run
) AS span
ORDER BY asked.number, span.first
