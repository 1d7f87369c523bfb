"""Announces versions on the channel layer. Broadcasters also poll, as a message may be lost."""

import asyncio
import contextlib
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings
from redis import RedisError

log = logging.getLogger(__name__)

RETRY_SECONDS = 1

_thread = threading.local()


def group_of(mode_id: int) -> str:
    return f"mode-{mode_id}"


def announce(boards: Iterable[tuple[int, bytes, int]]) -> None:
    """Takes each board's mode (a row ID), key prefix and version. This blocks.

    It sends one message for each mode, since thousands of a mode's boards may move at once.
    """
    by_group: dict[str, dict[str, int]] = defaultdict(dict)
    for mode_id, key_prefix, version in boards:
        by_group[group_of(mode_id)][key_prefix.decode()] = version
    # The layer keeps a connection for each event loop, so `async_to_sync` would connect each time.
    if not hasattr(_thread, "loop"):
        _thread.loop = asyncio.new_event_loop()
    try:
        _thread.loop.run_until_complete(_send(by_group))
    except (RedisError, TimeoutError) as error:
        log.info("Could not announce a new version: %s", error)


async def _send(by_group: dict[str, dict[str, int]]) -> None:
    layer = get_channel_layer()
    for group, versions in by_group.items():
        async with asyncio.timeout(settings.REDIS_TIMEOUT_SECONDS):
            await layer.group_send(group, {"type": "moved", "versions": versions})


class Listener:
    """The one channel of a web process. It joins the group of each followed board's mode."""

    def __init__(self) -> None:
        self._callbacks: dict[str, set[Callable[[int], None]]] = {}  # By key prefix.
        self._groups: dict[str, str] = {}  # Each board's channel group, by key prefix.
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def add(self, mode_id: int, key_prefix: bytes, callback: Callable[[int], None]) -> None:
        board = key_prefix.decode()
        self._callbacks.setdefault(board, set()).add(callback)
        self._groups[board] = group_of(mode_id)
        self._changed.set()
        if self._task is None:
            self._task = asyncio.create_task(self._run())

    def discard(self, key_prefix: bytes, callback: Callable[[int], None]) -> None:
        board = key_prefix.decode()
        self._callbacks[board].discard(callback)
        if not self._callbacks[board]:
            del self._callbacks[board], self._groups[board]
            self._changed.set()

    async def _run(self) -> None:
        layer = get_channel_layer()
        try:
            while self._callbacks:
                try:
                    await self._listen(layer)
                except* (RedisError, TimeoutError) as errors:
                    log.info("Not hearing of new versions: %s", errors.exceptions[0])
                    await asyncio.sleep(RETRY_SECONDS)
                # An open layer polls its connection, which an idle server should not pay for.
                with contextlib.suppress(RedisError):
                    await layer.flush()
        finally:
            self._task = None

    async def _listen(self, layer: Any) -> None:
        """Returns when no board is followed any more."""
        channel = await layer.new_channel()
        joined: set[str] = set()
        async with asyncio.TaskGroup() as tasks:
            receiving = tasks.create_task(self._receive(layer, channel))
            while self._callbacks:
                self._changed.clear()
                wanted = set(self._groups.values())
                for group in wanted - joined:
                    await layer.group_add(group, channel)
                for group in joined - wanted:
                    await layer.group_discard(group, channel)
                joined = wanted
                await self._changed.wait()
            receiving.cancel()

    async def _receive(self, layer: Any, channel: str) -> None:
        while True:
            message = await layer.receive(channel)
            for board, version in message["versions"].items():
                for callback in self._callbacks.get(board, ()):
                    callback(version)


listener = Listener()
