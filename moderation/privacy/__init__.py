"""A player's right to see all that is held on them, and to have it erased."""
