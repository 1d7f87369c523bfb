"""Who has stopped: PostgreSQL itself, or a process that holds locks in it."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout

log = logging.getLogger(__name__)

Connect = Callable[[], psycopg.Connection[Any]]

STALLED_AFTER_SECONDS = 5.0
HUNG_AFTER_SECONDS = 2.0
LOOK_EVERY_SECONDS = 1.0

_CUT_OFF = Path(__file__).with_suffix(".sql").read_bytes()
_WAITING_COPIES = """
    SELECT pid, query_start, bytes_processed FROM pg_stat_progress_copy
    JOIN pg_stat_activity USING (pid) WHERE wait_event_type = 'Client'
"""

# When each COPY was first seen to be waiting where it now is.
_waiting_since: dict[tuple[Any, ...], float] = {}


def cut_off_stalled(line: psycopg.Connection[Any]) -> None:
    line.autocommit = True
    named = {"seconds": STALLED_AFTER_SECONDS, "still_copies": _still_copies(line)}
    if count := line.execute(_CUT_OFF, named).rowcount:
        log.warning("Ended %s transactions whose processes had stopped", count)


def _still_copies(line: psycopg.Connection[Any]) -> list[int]:
    global _waiting_since
    now = time.monotonic()
    _waiting_since = {row: _waiting_since.get(row, now) for row in line.execute(_WAITING_COPIES)}
    return [row[0] for row, since in _waiting_since.items() if now - since > STALLED_AFTER_SECONDS]


def keep_watch(connect: Connect) -> None:
    """For a thread of its own, which neither a lock nor Redis can hold up."""
    while True:
        try:
            with connect() as line:
                while True:
                    cut_off_stalled(line)
                    time.sleep(LOOK_EVERY_SECONDS)
        except psycopg.Error as error:
            log.info("Not watching for stalled processes: %s", error)
            time.sleep(LOOK_EVERY_SECONDS)


class Pulse:
    """Tells a slow call from a hung server, by asking on a new connection.

    The question also clears away a stalled process, which is another reason for a slow call.
    """

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._asking = threading.Lock()
        self._asked_at = 0.0
        self._silent_since: float | None = None

    @property
    def is_hung(self) -> bool:
        since = self._silent_since
        return since is not None and time.monotonic() - since > HUNG_AFTER_SECONDS

    def heard(self) -> None:
        self._silent_since = None

    def ask(self) -> None:
        now = time.monotonic()
        if now - self._asked_at > LOOK_EVERY_SECONDS and self._asking.acquire(blocking=False):
            self._asked_at = self._silent_since = now
            threading.Thread(target=self._ask_until_answered, name="pulse", daemon=True).start()

    def _ask_until_answered(self) -> None:
        try:
            while not self._is_answered():
                pass
        finally:
            self.heard()
            self._asking.release()

    def _is_answered(self) -> bool:
        """A refusal is an answer: calls then fail quickly by themselves."""
        try:
            with self._connect() as line:
                cut_off_stalled(line)
        except ConnectionTimeout:
            return False
        except psycopg.Error as error:
            log.info("PostgreSQL refused a connection: %s", error)
        return True
