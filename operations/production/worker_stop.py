"""Bounds a worker's stop. Celery would wait for a task however long it takes.

A task that is cut short loses nothing: its transaction rolls back, and its work stays owed.
"""

import atexit
import logging
import os
import threading
from contextlib import suppress

import psutil
from celery import signals

log = logging.getLogger(__name__)

FINISH_SECONDS = 3


@signals.worker_shutting_down.connect
def _set_deadline(**_: object) -> None:
    deadline = threading.Timer(FINISH_SECONDS, _abandon)
    deadline.daemon = True
    deadline.start()
    # No thread runs while the interpreter tears itself down, which can take seconds.
    atexit.register(_end)


def _abandon() -> None:
    log.warning("Abandoning what has not finished in %s s; it stays owed.", FINISH_SECONDS)
    _end()


def _end() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(0)
