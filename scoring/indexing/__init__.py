"""From standings to Redis: `outbox` records are `project`ed, and `repair` fixes the rest."""
