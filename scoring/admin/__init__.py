"""The console's screens for this package. Importing one registers it."""

from scoring.admin import events

__all__ = ["events"]
