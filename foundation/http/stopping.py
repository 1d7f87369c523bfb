"""Lets the web process finish something before its server begins to stop."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine


def before_stopping(work: Callable[[], Coroutine[None, None, None]]) -> None:
    """Runs `work` on SIGTERM, and then stops uvicorn by raising SIGINT.

    ASGI's shutdown event comes too late: by then uvicorn has cut the sockets.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    loop = asyncio.get_running_loop()

    def on_sigterm() -> None:
        loop.add_signal_handler(signal.SIGTERM, lambda: None)
        loop.create_task(work()).add_done_callback(lambda _: signal.raise_signal(signal.SIGINT))

    loop.add_signal_handler(signal.SIGTERM, on_sigterm)
