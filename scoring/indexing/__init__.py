"""From standings to Redis: `outbox` records are `project`ed, and `repair` mends the rest."""
