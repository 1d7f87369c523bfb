"""Celery's set-up. A task is only a wake-up: the work it finds is rows in PostgreSQL."""

import gc

from celery import Celery, signals

# Scores have a queue and workers of their own, so that a rebuild or an export cannot delay one.
SCORES, BACKGROUND = "scores", "background"

app = Celery("flowrank")
app.config_from_object("django.conf:settings", namespace="CELERY")


@signals.worker_process_init.connect
def spare_the_collector(**_: object) -> None:
    """What has been imported stays for good, and collections that skip it are far shorter."""
    gc.freeze()
    gc.set_threshold(50_000)
