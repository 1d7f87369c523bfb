"""How each process is started, by `flowrank serve` and `flowrank up` alike."""

import os
import resource
from contextlib import suppress

from operations.local import python

MAX_DEFAULT_WEB_PROCESSES = 4
OPEN_FILES = 65_536
# Maps each worker to its queue and its default number of processes.
WORKERS = {"worker": ("scores", 3), "background": ("background", 4)}


def web(host: str, port: int, processes: int | None = None) -> list[str]:
    count = processes or default_web_processes()
    return python.command("operations.server", host, str(port), str(count))


def worker(name: str, processes: int | None = None) -> list[str]:
    queue, default_processes = WORKERS[name]
    return _celery(
        "worker",
        f"--hostname={name}@%h",
        f"--queues={queue}",
        "--pool=prefork",
        f"--concurrency={processes or default_processes}",
        "--include=operations.production.worker_stop",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    )


def beat() -> list[str]:
    return _celery("beat")


def _celery(*arguments: str) -> list[str]:
    return python.command("celery", "--app=leaderboard_site.celery", "--quiet", *arguments)


def default_web_processes() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_WEB_PROCESSES)


def allow_many_connections() -> None:
    """Raises the limit on open files, for this process and those that it starts."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        # macOS has a ceiling that it does not report.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
