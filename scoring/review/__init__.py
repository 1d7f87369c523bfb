"""What cases and decisions mean for seasons and prizes. `moderation` takes the decisions."""
