"""From standings to Redis: `project` copies `outbox` records, and `repair` does the rest."""
