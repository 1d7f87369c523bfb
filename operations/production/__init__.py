"""Running FlowRank in production: starting and stopping its processes, and backups."""
