"""How the kernel shares the cores among a web process's threads."""

import os
import sys
from contextlib import suppress


def let_threads_finish() -> None:
    """For this thread and those that it starts. Their share of the CPU stays the same.

    Each request passes between the server's threads and the event loop's, and by default the one
    that is woken takes the other's core at once. Under load, that costs a fifth of the throughput.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # Some sandboxes forbid it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
