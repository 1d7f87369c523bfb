"""All that this package tells the ones above it. Receivers must not block."""

from django.dispatch import Signal

# Rows were left in PlayerChange.
players_changed = Signal()

# A read could not use the index of the board whose row is `board_id`.
index_doubted = Signal()
