"""Celery's set-up. A task is only a wake-up: the work it finds is rows in PostgreSQL."""

import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "leaderboard_site.settings")

app = Celery("flowrank")
app.config_from_object(settings, namespace="CELERY")
app.autodiscover_tasks()
