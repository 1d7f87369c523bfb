-- name: database_run
SELECT name FROM scoring_database_run
