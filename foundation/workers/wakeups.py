"""Waking Celery tasks. A wake-up carries no work, so equal ones merge and a lost one is no loss."""

import logging
import threading
import time
from typing import NamedTuple

from django.conf import settings
from kombu.exceptions import OperationalError
from redis import RedisError

from foundation.stores import redis
from foundation.workers.app import app

log = logging.getLogger(__name__)

# A queued wake-up stands in for later ones only this long, since a dying worker may lose it.
QUEUED_MARK_SECONDS = 1
FORGET_AFTER_SECONDS = 60
# If no worker is running, a queue keeps only this many of the newest wake-ups.
MAX_QUEUED = 500

Call = tuple["WakeUp", tuple[int, ...]]


class WakeUp(NamedTuple):
    """Names a task, so that it can be woken by code which must not import it."""

    name: str
    queue: str
    every_seconds: float | None = None  # How often beat wakes it, if at all.

    def wake(self, *args: int, gap_seconds: float = 0) -> float:
        """Queues the task, unless it is queued already. Blocks on Redis.

        If any process woke it with this gap less than the gap ago, this does nothing, and returns
        the seconds that are left.
        """
        key, gap_ms = self.queued_key(args), round(gap_seconds * 1000)
        try:
            if gap_ms:
                gap_key = f"{key}:gap-{gap_ms}"
                beginning = (b"SET", gap_key, b"", b"NX", b"PX", gap_ms)
                has_begun, left_ms = redis.common.send([beginning, (b"PTTL", gap_key)])
                if not has_begun:
                    return max(int(left_ms), 1) / 1000
            mark = (b"SET", key, b"", b"NX", b"EX", QUEUED_MARK_SECONDS)
            if redis.common.send([mark, self.trim_command()])[0]:
                self.send(args, FORGET_AFTER_SECONDS)
        except (RedisError, OperationalError) as error:
            log.info("Could not wake %s; a periodic task will: %s", self.name, error)
        return 0

    def wake_soon(self, *args: int, gap_seconds: float) -> None:
        """Wakes it from another thread: at once, or `gap_seconds` after any process last did."""
        _sender.schedule(_Request(self, args, gap_seconds))

    def send(self, args: tuple[int, ...], expires: float) -> None:
        app.send_task(
            self.name, args, queue=self.queue, expires=expires, retry=False, ignore_result=True
        )

    def trim_command(self) -> redis.Command:
        prefix = settings.CELERY_BROKER_TRANSPORT_OPTIONS["global_keyprefix"]
        return (b"LTRIM", f"{prefix}{self.queue}", 0, MAX_QUEUED - 1)

    def queued_key(self, args: tuple[int, ...]) -> str:
        return ":".join(["fr:queued", self.name, *map(str, args)])


class _Request(NamedTuple):
    task: WakeUp
    args: tuple[int, ...]
    gap_seconds: float


class _Sender:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due_at: dict[_Request, float] = {}
        self._sent_at: dict[_Request, float] = {}
        self._thread: threading.Thread | None = None

    def schedule(self, request: _Request) -> None:
        with self._changed:
            if request not in self._due_at:
                self._due_at[request] = self._sent_at.get(request, 0.0) + request.gap_seconds
                self._changed.notify()
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="wake-ups", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while True:
            for request in self._wait_for_due():
                # The task that another process woke may have looked too early to see this work.
                if seconds := request.task.wake(*request.args, gap_seconds=request.gap_seconds):
                    with self._changed:
                        self._due_at[request] = time.monotonic() + seconds

    def _wait_for_due(self) -> list[_Request]:
        with self._changed:
            while True:
                now = time.monotonic()
                if due := [request for request, at in self._due_at.items() if at <= now]:
                    break
                self._changed.wait(min(self._due_at.values()) - now if self._due_at else None)
            recent = now - FORGET_AFTER_SECONDS
            self._sent_at = {request: at for request, at in self._sent_at.items() if at > recent}
            for request in due:
                del self._due_at[request]
                self._sent_at[request] = now
            return due


_sender = _Sender()
