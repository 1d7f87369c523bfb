"""The console's screens for this package. Importing one registers it."""

from moderation.admin import bulk, cases, decisions, players

__all__ = ["bulk", "cases", "decisions", "players"]
