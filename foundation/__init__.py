"""Plumbing that knows nothing of leaderboards, and imports no other package of ours."""
