"""What was accepted, and what became of each event."""
