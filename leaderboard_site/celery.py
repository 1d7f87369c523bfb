"""The entry point of Celery's workers and beat."""

import os

from foundation.monitoring import workers
from foundation.workers.app import app

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "leaderboard_site.settings")
workers.connect()

__all__ = ["app"]
