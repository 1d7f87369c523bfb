"""Reading a board. `answers` asks `source` for a cut, which comes from the index or PostgreSQL."""
