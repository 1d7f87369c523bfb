"""Starts monitoring in a web process."""

from multiprocessing.util import Finalize

from foundation.monitoring import layout, logs, publishing
from operations.monitoring import history


def start() -> None:
    logs.log_as_server()
    publishing.start()
    publishing.repeat(history.sample, layout.RECENT.slot_seconds)
    # Unlike atexit, this also runs in the children that a server starts through multiprocessing.
    Finalize(None, publishing.publish_now, exitpriority=0)
