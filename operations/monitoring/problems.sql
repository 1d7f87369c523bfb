-- name: is_read_only
SELECT current_setting('transaction_read_only')::boolean

-- name: little_memory
SELECT set_config('work_mem', '64kB', true)

-- name: spill
-- The rows outgrow work_mem, so PostgreSQL writes them to a temporary file. That takes no
-- privilege, and leaves nothing behind.
SELECT count(*) FROM generate_series(1, 5000)
