-- name: is_holding
-- A restore that nobody has noticed yet counts too.
SELECT EXISTS (SELECT FROM boards_interruption WHERE cause = 'restore' AND ends_at IS NULL)
    OR EXISTS (SELECT FROM boards_databaseidentity WHERE identity <> boards_database_identity(xmin))
