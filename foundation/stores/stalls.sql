-- In: seconds, still_copies (process IDs). Ends each of this program's transactions that has waited
-- so long for its own process, and that is in the way. Out: a row for each.
--
-- PostgreSQL's own timeout misses a process that stops between the statements of a pipeline, or
-- while it is being sent rows: its session still counts as active. A sound COPY is long and often
-- waits, so one is ended only if it has been seen to stand still.
SELECT pg_terminate_backend(pid)
FROM (
    SELECT pid, state FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = current_setting('application_name')
      AND wait_event IN ('ClientRead', 'ClientWrite') AND state <> 'idle'
      AND (pid = ANY (%(still_copies)s::int[]) OR pid NOT IN (SELECT pid FROM pg_stat_progress_copy))
      AND state_change < now() - make_interval(secs => %(seconds)s)
    OFFSET 0
) AS stalled
WHERE state = 'active' AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)
   OR pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
