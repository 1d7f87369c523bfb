"""Connections for the cache, the channel layer and the broker, to a Redis at one address.

A managed Redis fails over by leading its address to another server, and may leave the connections
to the demoted one open.
"""

import time
from typing import Any

import redis
import redis.asyncio

PUBLISHER_KEPT_SECONDS = 10


class Connection(redis.Connection):
    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except redis.ReadOnlyError:
            self.disconnect()  # type: ignore[no-untyped-call]
            raise


class TlsConnection(Connection, redis.SSLConnection):
    pass


class AsyncConnection(redis.asyncio.Connection):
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
        await super().connect()  # type: ignore[no-untyped-call]


class AsyncTlsConnection(AsyncConnection, redis.asyncio.SSLConnection):
    pass


# For blocking code, and for an event loop.
TCP: tuple[type, type] = Connection, AsyncConnection
TLS: tuple[type, type] = TlsConnection, AsyncTlsConnection
UNIX: tuple[type, type] = redis.UnixDomainSocketConnection, redis.asyncio.UnixDomainSocketConnection
