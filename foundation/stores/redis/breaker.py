"""Keeps a server that hangs from making every caller wait for its own timeout."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

import redis

Result = TypeVar("Result")

# A silent server is pinged for this long after the last caller wanted it.
PINGED_SECONDS = 30


def in_thread(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's thread, this one can start as the process exits, and is not joined."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="redis", daemon=True).start()
    return outcome


class Breaker:
    """After a timeout in its `with` block, it refuses every caller until `ping` returns."""

    def __init__(self, name: str, ping: Callable[[], object]) -> None:
        self._name, self._ping = name, ping
        self._pinging: Future[None] | None = None
        self._wanted_at = 0.0

    def __enter__(self) -> None:
        if self._pinging is not None and not self._pinging.done():
            self._wanted_at = time.monotonic()
            raise redis.TimeoutError(f"Redis at {self._name} is not answering")

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, redis.TimeoutError):
            self._wanted_at = time.monotonic()
            self._pinging = in_thread(self._ping_until_answered)

    def _ping_until_answered(self) -> None:
        """Any error but a timeout also ends the pinging, since callers would then fail quickly."""
        while time.monotonic() - self._wanted_at < PINGED_SECONDS:
            with suppress(redis.TimeoutError):
                self._ping()
                return
