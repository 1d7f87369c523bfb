"""Connections for the cache, the channel layer and the broker, which leave a former primary.

Both a managed Redis and Sentinel may fail over and leave the connections to the old server open.
"""

# redis-py leaves many of the methods that are inherited here without annotations.
# mypy: allow-untyped-calls

import time
from types import SimpleNamespace
from typing import Any, cast

import redis
import redis.asyncio
import redis.sentinel

from foundation.stores.redis.routes import route_to
from foundation.stores.redis.sentinel import SentinelRoute

PUBLISHER_KEPT_SECONDS = 10
_DEPOSED = "Another Redis has become the primary"


class Fixed(redis.Connection):
    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except redis.ReadOnlyError:
            self.disconnect()
            raise


class AsyncFixed(redis.asyncio.Connection):
    """A replica takes a PUBLISH without complaint, but only its own subscribers hear it.

    So a publisher connects afresh now and then. A subscriber hears the primary from either server.
    """

    _connected_at = 0.0

    async def connect(self) -> None:
        """The pool calls this before each command."""
        if time.monotonic() - self._connected_at > PUBLISHER_KEPT_SECONDS:
            await self.disconnect(nowait=True)
        if not self.is_connected:
            self._connected_at = time.monotonic()
        await super().connect()


class Managed(redis.sentinel.SentinelManagedConnection):
    """redis-py asks for the primary only when it connects. This also asks before each command."""

    def __init__(self, *, sentinel_url: str, **options: Any) -> None:
        pool = redis.SentinelConnectionPool("primary", route_to(sentinel_url))
        super().__init__(connection_pool=pool, **options)

    def connect(self) -> None:
        self._leave_if_deposed()
        super().connect()

    def check_health(self) -> None:
        """A Celery worker keeps its connection out of the pool, which alone calls `connect`."""
        if self._leave_if_deposed():
            raise redis.ConnectionError(_DEPOSED)
        super().check_health()

    def _leave_if_deposed(self) -> bool:
        if is_deposed := self.connection_pool.get_master_address() != (self.host, self.port):
            self.disconnect()
        return bool(is_deposed)


class AsyncManaged(redis.asyncio.SentinelManagedConnection):
    def __init__(self, *, sentinel_url: str, **options: Any) -> None:
        self._route = cast(SentinelRoute, route_to(sentinel_url))
        manager = SimpleNamespace(discover_master=self._route.discover_master_async)
        pool = redis.asyncio.SentinelConnectionPool("primary", manager)
        super().__init__(connection_pool=pool, **options)

    async def connect(self) -> None:
        if await self.connection_pool.get_master_address() != (self.host, self.port):
            await self.disconnect(nowait=True)
        await super().connect()

    async def read_response(self, *args: Any, **options: Any) -> Any:
        """A subscriber does nothing but read. When it connects again, it subscribes again."""
        self._route.is_trusted()  # This keeps `found` up to date, without waiting for it.
        if self._route.found != [(self.host, self.port)]:
            await self.disconnect(nowait=True)
            raise redis.ConnectionError(_DEPOSED)
        return await super().read_response(*args, **options)


def _with_tls(blocking: type, awaiting: type) -> dict[bool, tuple[type, type]]:
    secure = (
        type(blocking.__name__, (blocking, redis.SSLConnection), {}),
        type(awaiting.__name__, (awaiting, redis.asyncio.SSLConnection), {}),
    )
    return {False: (blocking, awaiting), True: secure}


# Each pair has the class for blocking code, and the class for an event loop.
FIXED = _with_tls(Fixed, AsyncFixed)
SENTINEL = _with_tls(Managed, AsyncManaged)
UNIX: tuple[type, type] = redis.UnixDomainSocketConnection, redis.asyncio.UnixDomainSocketConnection
