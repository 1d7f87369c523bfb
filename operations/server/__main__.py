"""`python -m operations.server HOST PORT PROCESSES`: keeps the web processes running."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from foundation.monitoring import logs
from operations.server import listening

log = logging.getLogger("operations.server")

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# A client that never finishes would otherwise hold up a stop.
STOP_SECONDS = 4
# A process that fails sooner than this could not start, so the server exits and does not retry.
START_SECONDS = 5


def main(host: str, port: int, count: int) -> int:
    handler = logging.StreamHandler()
    handler.setFormatter(logs.server_format())
    log.addHandler(handler)
    try:
        claim = listening.claim(host, port)
        shared = listening.bind(host, port)
    except OSError as error:
        log.critical("Cannot listen on %s, port %s: %s.", host, port, error.strerror)
        return 1
    # A web process that outlives this one must not keep the next server from claiming the port.
    os.register_at_fork(after_in_child=claim.close)
    started_at: dict[BaseProcess, float] = {}
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        while True:
            while len(started_at) < count:
                started_at[_start(host, shared)] = time.monotonic()
            wait([process.sentinel for process in started_at])
            for process in [each for each in started_at if not each.is_alive()]:
                log.error("Web process %s ended with status %s", process.pid, process.exitcode)
                has_failed = (process.exitcode or 0) > 0  # Not killed by a signal.
                if time.monotonic() - started_at.pop(process) < START_SECONDS and has_failed:
                    return 1
    except KeyboardInterrupt:
        return 0
    finally:
        shared.close()
        _stop(multiprocessing.active_children())


def _start(host: str, shared: socket.socket) -> BaseProcess:
    # Forking is safe, because this process has no threads and no connections.
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(host, shared))
    process.start()
    return process


def _serve(host: str, shared: socket.socket) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_stop_after_parent, name="parent", daemon=True).start()
    port = shared.getsockname()[1]
    listener = listening.bind(host, port) if listening.SPREADS_CONNECTIONS else shared
    server = listening.server_of("leaderboard_site.asgi:application")
    with suppress(KeyboardInterrupt):  # uvicorn raises the signal again once it has stopped.
        server.run(listening.copies_of(listener))


def _stop_after_parent() -> None:
    """Left running, this process would keep the port from the server that replaces its parent."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os._exit(1)


def _stop(processes: list[BaseProcess]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
