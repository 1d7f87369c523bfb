"""What waits for a moderator: holds, reports and would-be winners, one case a player and mode."""
