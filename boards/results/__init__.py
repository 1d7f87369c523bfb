"""Reading what a finished season came to: revisions, rewards, exports and checksums."""
