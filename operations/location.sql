-- name: system_identifier
SELECT system_identifier FROM pg_control_system()

-- name: database
SELECT oid::bigint FROM pg_database WHERE datname = current_database()
