"""How this program talks to PostgreSQL, Redis and the broker. Knows nothing of leaderboards."""
