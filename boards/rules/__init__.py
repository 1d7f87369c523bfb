"""How a mode's rules and seasons apply to a moment in time."""
