"""Beat's scheduler, and its thread that ends the transactions of stalled processes."""

import logging
import threading
import time
from typing import Any

from celery import signals
from celery.beat import Scheduler
from kombu.exceptions import OperationalError
from redis import RedisError

from foundation.stores import redis, stalls
from foundation.workers.wakeups import WakeUp

log = logging.getLogger(__name__)


class SteadyScheduler(Scheduler):
    """Schedules by the monotonic clock. Celery's scheduler sends nothing for a while after the wall
    clock is set back, and waits up to 30 s between attempts to connect to Redis.
    """

    def setup_schedule(self) -> None:
        self._due_at: dict[str, float] = {}

    def tick(self, *_: Any, **__: Any) -> float:
        """Sends the tasks that are due, and returns the seconds until the next one is."""
        for name, entry in self.app.conf.beat_schedule.items():
            if (now := time.monotonic()) >= self._due_at.get(name, now):
                self._due_at[name] = now + entry["schedule"]
                task: Any = self.app.tasks[entry["task"]]
                _send(task.wake_up, entry["options"]["expires"])
        return max(0, min(self._due_at.values()) - time.monotonic())


def _send(task: WakeUp, expires: float) -> None:
    """Trims the queue first. A task that Redis refuses is left for its next turn."""
    try:
        redis.common.send([task.trim_command()])
        task.send((), expires)
    except (RedisError, OperationalError) as error:
        log.warning("Could not wake %s: %s", task.name, error)


@signals.beat_init.connect
def start_ending_stalled(**_: object) -> None:
    threading.Thread(target=stalls.end_stalled_for_ever, name="stalls", daemon=True).start()
