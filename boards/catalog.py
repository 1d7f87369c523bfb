"""A web process's memory of keys, modes and seasons, so that a read needs no query.

PostgreSQL announces each change with NOTIFY, and the items that it affects are then loaded again.
Until a test notification has arrived, an item is trusted for only a second. While PostgreSQL cannot
be reached, the items that were last loaded are used.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import psycopg

from boards.models.conventions import CATALOG_CHANNEL
from foundation.regions import role
from foundation.stores import pooling
from foundation.stores.fairness import Overloaded
from foundation.stores.postgres import DATABASE_DOWN, lookups

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Key = tuple[Callable[..., Any], tuple[Hashable, ...]]

TRUST_SECONDS = 30
TRUST_SECONDS_WITHOUT_NOTIFY = 1
RELOAD_PATIENCE_SECONDS = 1
HEARTBEAT_SECONDS = 5
WRONG_ROUTE_RETRY_SECONDS = 10
MAX_ITEMS = 100_000


class Catalog:
    def __init__(self) -> None:
        # Each item, when it was loaded, and the row ID of its mode, if it has one.
        self._items: dict[Key, tuple[Any, float, int]] = {}
        self._loading: dict[Key, asyncio.Task[Any]] = {}
        self._changed_at: dict[int, float] = {}
        self._trust_seconds = TRUST_SECONDS_WITHOUT_NOTIFY
        self._listener: asyncio.Task[None] | None = None
        self._handlers = {CATALOG_CHANNEL: self._on_change}
        self._times_forgotten = 0

    @property
    def epoch(self) -> Hashable:
        """Changes whenever what a caller has cached about a key or a token may be out of date."""
        return self._times_forgotten, time.monotonic() // self._trust_seconds

    async def get(self, load: Callable[..., Item | None], *args: Hashable) -> Item | None:
        """Returns `load(*args)`, cached. None is not cached, so a new row is seen at once."""
        key = (load, args)
        known: tuple[Item, float, int] | None = self._items.get(key)
        if known is not None:
            kept, loaded_at, mode_id = known
            if loaded_at <= self._changed_at.get(mode_id, 0):
                known = None
            elif time.monotonic() - loaded_at < self._trust_seconds:
                return kept
        if self._listener is None:
            self._listener = asyncio.create_task(self._listen())
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key))
        try:
            async with asyncio.timeout(RELOAD_PATIENCE_SECONDS if known else None):
                item: Item | None = await asyncio.shield(self._loading[key])
        except (TimeoutError, Overloaded, *DATABASE_DOWN):
            if known is None:
                raise
            item = kept
            if self._items.get(key) is known and loaded_at > self._changed_at.get(mode_id, 0):
                self._items[key] = (kept, time.monotonic(), mode_id)
        return item

    def forget(self) -> None:
        self._times_forgotten += 1
        self._items = {}
        self._loading = {}
        self._changed_at = {}

    def hear(self, channel: str, handler: Callable[[str], None]) -> None:
        """Calls `handler` for each notification on a channel. Call this before the first `get`."""
        self._handlers[channel] = handler

    def _on_change(self, mode_id: str, /) -> None:
        if mode_id:
            self._changed_at[int(mode_id)] = time.monotonic()
            self._loading = {}
        else:
            self.forget()

    async def _load(self, key: Key) -> Any:
        # If `forget` runs during this load, it replaces both dicts, so the result is discarded.
        items, loading, started = self._items, self._loading, time.monotonic()
        try:
            item = await lookups.run(key[0], *key[1])
        finally:
            loading.pop(key, None)
        items.pop(key, None)
        if item is not None and len(items) < MAX_ITEMS:
            items[key] = (item, started, getattr(item, "mode_id", 0))
        return item

    async def _listen(self) -> None:
        parameters = pooling.direct_parameters()
        while True:
            try:
                if not role.is_following():  # A standby cannot listen.
                    await self._receive_notifications(parameters)
            except pooling.WrongRoute as fault:
                log.warning("%s", fault)
                await asyncio.sleep(WRONG_ROUTE_RETRY_SECONDS)
            except (psycopg.Error, TimeoutError) as error:
                log.info("Not hearing of changes to keys and modes: %s", error)
            self._trust_seconds = TRUST_SECONDS_WITHOUT_NOTIFY
            await asyncio.sleep(1)

    async def _receive_notifications(self, parameters: dict[str, Any]) -> None:
        async with await psycopg.AsyncConnection.connect(**parameters, autocommit=True) as listener:
            await asyncio.wait_for(pooling.prove_hearing(listener), HEARTBEAT_SECONDS)
            for channel in self._handlers:
                await listener.execute(f"LISTEN {channel}")
            self.forget()
            self._trust_seconds = TRUST_SECONDS
            while True:
                async for change in listener.notifies(timeout=HEARTBEAT_SECONDS):
                    if handler := self._handlers.get(change.channel):
                        handler(change.payload)
                await asyncio.wait_for(listener.execute("SELECT 1"), HEARTBEAT_SECONDS)


catalog = Catalog()
