from django.db import migrations

EVENT_STATUS = """
CREATE VIEW scoring_event_status AS
SELECT event.*, coalesce(found.status, 'applied') AS status, found.reason
FROM scoring_event AS event
LEFT JOIN LATERAL (
    SELECT status, reason FROM (
        SELECT 1, 'rejected', 'player_erased' FROM boards_player
        WHERE id = event.player_id AND external_id IS NULL
        UNION ALL
        SELECT 2, status, reason FROM scoring_outcome WHERE event_id = event.id
        UNION ALL
        SELECT 3, 'rejected', 'player_banned' FROM boards_exclusion
        WHERE player_id = event.player_id AND starts_at <= event.achieved_at
          AND (ends_at <= event.achieved_at) IS NOT TRUE
        UNION ALL
        SELECT 4, 'accepted', NULL FROM scoring_inboxitem
        WHERE mode_id = event.mode_id AND id = event.id
    ) AS found (precedence, status, reason)
    ORDER BY precedence LIMIT 1
) AS found ON true
"""

# The first item of each mode, found by skipping through the index however long the backlog is.
WAITING_MODES = """
CREATE VIEW scoring_waiting_modes AS
WITH RECURSIVE first AS (
    (SELECT mode_id, due_at FROM scoring_inboxitem ORDER BY mode_id, id LIMIT 1)
    UNION ALL
    SELECT next.* FROM first, LATERAL (
        SELECT mode_id, due_at FROM scoring_inboxitem
        WHERE mode_id > first.mode_id ORDER BY mode_id, id LIMIT 1
    ) AS next
)
SELECT * FROM first
"""

# Changes when PostgreSQL restarts or fails over, and when a dump is restored into it.
DATABASE_RUN = """
CREATE VIEW scoring_database_run AS
SELECT extract(epoch FROM pg_postmaster_start_time()) || '-' || 'boards_board'::regclass::oid AS name
"""

# Rows pass through these in seconds. Truncating one would lock out its writers.
QUEUES = ["scoring_inboxitem", "scoring_outboxrecord", "boards_playerchange"]
QUEUE_SETTINGS = (
    "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, "
    "autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false"
)

# Room on each page lets a row be updated without touching any index.
UPDATED_IN_PLACE = {"boards_standing": 85, "boards_player": 90, "boards_board": 50}


def storage(table: str, settings: str) -> migrations.RunSQL:
    return migrations.RunSQL(f"ALTER TABLE {table} SET ({settings})", migrations.RunSQL.noop)


class Migration(migrations.Migration):
    dependencies = [("scoring", "0001_initial")]

    operations = [
        migrations.RunSQL(EVENT_STATUS, "DROP VIEW scoring_event_status"),
        migrations.RunSQL(WAITING_MODES, "DROP VIEW scoring_waiting_modes"),
        migrations.RunSQL(DATABASE_RUN, "DROP VIEW scoring_database_run"),
        *(storage(table, QUEUE_SETTINGS) for table in QUEUES),
        *(storage(table, f"fillfactor = {full}") for table, full in UPDATED_IN_PLACE.items()),
    ]
