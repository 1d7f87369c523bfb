"""Connections for the cache, the channel layer and the broker that go where the primary goes.

Those libraries' own Sentinel support asks only when it connects, and so stays with a deposed
primary for as long as that keeps the connection open.
"""

from typing import Any, cast

import redis
import redis.asyncio

from foundation.stores.redis import routes
from foundation.stores.redis.topology import Topology
from foundation.stores.redis.urls import Address

_DEPOSED = "Another Redis has become the primary"


def _topology(url: str) -> Topology:
    return cast(routes.Following, routes.route_to(url)).topology


def _is_deposed(url: str, address: Address) -> bool:
    """By what was last heard. Asking has it heard again."""
    topology = _topology(url)
    topology.renew_if_due()
    return topology.owner(0) != address


class Follower(redis.Connection):
    def __init__(self, *, sentinel_url: str, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._sentinel_url = sentinel_url

    def connect_check_health(self, *args: Any, **options: Any) -> None:
        topology = _topology(self._sentinel_url)
        topology.hold()
        if (primary := topology.owner(0)) != (self.host, self.port):
            if self._sock:
                self.disconnect()
            self.host, self.port = primary
        super().connect_check_health(*args, **options)

    def check_health(self) -> None:
        """Comes before each command. A worker keeps its connection, and so never asks the pool."""
        if _is_deposed(self._sentinel_url, (self.host, self.port)):
            self.disconnect()  # type: ignore[no-untyped-call]
            raise redis.ConnectionError(_DEPOSED)
        super().check_health()  # type: ignore[no-untyped-call]


class TlsFollower(Follower, redis.SSLConnection):
    pass


class AsyncFollower(redis.asyncio.Connection):
    def __init__(self, *, sentinel_url: str, **options: Any) -> None:
        super().__init__(**options)
        self._sentinel_url = sentinel_url

    async def connect_check_health(self, *args: Any, **options: Any) -> None:
        topology = _topology(self._sentinel_url)
        await topology.hold_async()
        if (primary := topology.owner(0)) != (self.host, self.port):
            await self.disconnect(nowait=True)
            self.host, self.port = primary
        await super().connect_check_health(*args, **options)

    async def read_response(self, *args: Any, **options: Any) -> Any:
        """A subscriber does nothing else. When it connects again, it subscribes again."""
        if _is_deposed(self._sentinel_url, (self.host, self.port)):
            await self.disconnect(nowait=True)
            raise redis.ConnectionError(_DEPOSED)
        return await super().read_response(*args, **options)


class AsyncTlsFollower(AsyncFollower, redis.asyncio.SSLConnection):
    pass


# For blocking code, and for an event loop.
TCP: tuple[type, type] = Follower, AsyncFollower
TLS: tuple[type, type] = TlsFollower, AsyncTlsFollower
