"""Notices when PostgreSQL hangs, and ends the transactions of processes that have stopped."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout

from foundation.stores.pooling import direct_connection

log = logging.getLogger(__name__)

STALLED_AFTER_SECONDS = 5.0
HUNG_AFTER_SECONDS = 2.0
LOOK_EVERY_SECONDS = 1.0

_CUT_OFF = Path(__file__).with_suffix(".sql").read_bytes()
_WAITING_COPIES = """
    SELECT pid, query_start, bytes_processed FROM pg_stat_progress_copy
    JOIN pg_stat_activity USING (pid) WHERE wait_event_type = 'Client'
"""

# Maps each waiting COPY and its progress to the time when that progress was first seen.
_waiting_since: dict[tuple[Any, ...], float] = {}


def cut_off_stalled(session: psycopg.Connection[Any]) -> None:
    session.autocommit = True
    named = {"seconds": STALLED_AFTER_SECONDS, "still_copies": _still_copies(session)}
    if count := session.execute(_CUT_OFF, named).rowcount:
        log.warning("Ended %s transactions whose processes had stopped", count)


def _still_copies(session: psycopg.Connection[Any]) -> list[int]:
    global _waiting_since
    now = time.monotonic()
    _waiting_since = {row: _waiting_since.get(row, now) for row in session.execute(_WAITING_COPIES)}
    return [row[0] for row, since in _waiting_since.items() if now - since > STALLED_AFTER_SECONDS]


def end_stalled_for_ever() -> None:
    """Run this in a thread of its own, so that neither a lock nor Redis can delay it."""
    while True:
        try:
            with direct_connection() as session:
                while True:
                    cut_off_stalled(session)
                    time.sleep(LOOK_EVERY_SECONDS)
        except psycopg.Error as error:
            log.info("Not watching for stalled processes: %s", error)
            time.sleep(LOOK_EVERY_SECONDS)


class HangDetector:
    """Tells a slow call from a hung server, by asking on a new connection.

    It also ends the transactions of stalled processes, which are another cause of slow calls.
    """

    def __init__(self) -> None:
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
            threading.Thread(
                target=self._ask_until_answered, name="hang-detector", daemon=True
            ).start()

    def _ask_until_answered(self) -> None:
        try:
            while not self._is_answered():
                pass
        finally:
            self.heard()
            self._asking.release()

    def _is_answered(self) -> bool:
        """A refused connection counts as an answer, since calls then fail quickly anyway."""
        try:
            with direct_connection() as session:
                cut_off_stalled(session)
        except ConnectionTimeout:
            return False
        except psycopg.Error as error:
            log.info("PostgreSQL refused a connection: %s", error)
        return True
