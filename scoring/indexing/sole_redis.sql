-- name: look
-- In: region. Out: see `InUse`. The ages are absolute, in case the clock has been set back.
SELECT name, renewed_at, abs(extract(epoch FROM clock_timestamp() - renewed_at))::float8,
       abs(extract(epoch FROM clock_timestamp() - refused_at))::float8
FROM scoring_redisinuse WHERE region = %(region)s

-- name: claim
-- In: region, name, former (the name under which the caller last held the claim), lapse (seconds).
-- Out: a row if the caller now holds it.
-- Taking over from another Redis begins a new run, so no index is served until it has been checked.
WITH other AS (
    SELECT FROM scoring_redisinuse
    WHERE region = %(region)s AND name NOT IN (%(name)s, %(former)s)
), claimed AS (
    INSERT INTO scoring_redisinuse AS used (region, name, renewed_at)
    VALUES (%(region)s, %(name)s, clock_timestamp())
    ON CONFLICT (region) DO UPDATE SET name = excluded.name, renewed_at = excluded.renewed_at
    WHERE used.name IN (%(name)s, %(former)s)
       OR abs(extract(epoch FROM excluded.renewed_at - used.renewed_at)) >= %(lapse)s
    RETURNING region
), new_run AS (
    UPDATE boards_databaserun SET start = start + 1
    WHERE EXISTS (SELECT FROM other, claimed) AND start = (SELECT boards_run_start())
)
SELECT region FROM claimed

-- name: note_refusal
UPDATE scoring_redisinuse SET refused_at = clock_timestamp() WHERE region = %(region)s
