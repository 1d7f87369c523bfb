"""The console's screens for this package. Importing one registers it."""

from boards.admin import audit, boards, games, keys, seasons
from boards.admin.modes import screen as modes_screen

__all__ = ["audit", "boards", "games", "keys", "modes_screen", "seasons"]
