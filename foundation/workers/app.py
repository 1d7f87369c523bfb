"""Celery's set-up. A task is only a wake-up: the work it finds is rows in PostgreSQL."""

import gc
from collections.abc import Callable
from typing import Any, cast

from celery import Celery, signals

from foundation.regions import fence
from foundation.stores.wakeups import WakeUp

# Scores have a queue and workers of their own, so that a rebuild or an export cannot delay one.
SCORES, BACKGROUND = "scores", "background"

app = Celery("flowrank")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_routes = [lambda name, *_, **__: {"queue": cast(WakeUp, app.tasks[name]).queue_name}]


@signals.worker_process_init.connect
def spare_the_collector(**_: object) -> None:
    """What has been imported stays for good, and collections that skip it are far shorter."""
    gc.freeze()
    gc.set_threshold(50_000)


class OwnersWakeUp(WakeUp):
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        """In a region that cannot write, workers stand by."""
        if fence.may_write():
            super().__call__(*args, **kwargs)


def wake_up(
    queue: str, every_seconds: float | None = None
) -> Callable[[Callable[..., None]], WakeUp]:
    """Declare a task and, if beat is to wake it, how often."""

    def declare(work: Callable[..., None]) -> WakeUp:
        task = app.task(base=OwnersWakeUp, lazy=False, queue_name=queue)(work)
        if every_seconds is not None:
            # One that could not run in time is dropped: the next does the same.
            app.add_periodic_task(every_seconds, task.s(), expires=max(every_seconds, 2))
        return task

    return declare
