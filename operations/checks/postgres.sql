-- name: settings
-- Out: name, value, source. These are the session's values, so a role's or database's own count.
SELECT name, setting, source
FROM pg_settings
WHERE name IN (
    'fsync', 'synchronous_commit', 'full_page_writes', 'default_transaction_isolation',
    'server_encoding', 'server_version_num', 'transaction_read_only',
    'statement_timeout', 'transaction_timeout'
)

-- name: session
-- Gives the role and the database, quoted, and how many connections they may have.
SELECT quote_ident(rolname), quote_ident(datname), least(
    current_setting('max_connections')::int
        - current_setting('superuser_reserved_connections')::int,
    nullif(rolconnlimit, -1),
    nullif(datconnlimit, -1)
)
FROM pg_roles, pg_database
WHERE rolname = session_user AND datname = current_database()

-- name: short_references
-- In: many. Out: "season" or "board", if that many have been made and a standing names them in 4 bytes.
SELECT kind FROM (VALUES ('season'), ('board')) AS named (kind)
JOIN pg_attribute ON attrelid = to_regclass('boards_standing') AND attname = kind || '_id'
JOIN pg_sequences ON schemaname = current_schema() AND sequencename = 'boards_' || kind || '_id_seq'
WHERE atttypid = 'integer'::regtype AND last_value >= %(many)s

-- name: clock
SELECT extract(epoch FROM clock_timestamp())::float8
