"""One Redis server, reached through redis-py's connections."""

from collections.abc import Sequence
from typing import Any

import redis
import redis.asyncio
from redis.exceptions import NoScriptError, ReadOnlyError, ResponseError

from foundation.stores import leases
from foundation.stores.redis import commands as wire
from foundation.stores.redis import runs
from foundation.stores.redis.breaker import Breaker
from foundation.stores.redis.commands import Command
from foundation.stores.redis.shared_pipeline import SharedPipeline
from foundation.stores.redis.urls import Address, Location, name_of

TIMEOUT_SECONDS = 1.0
# This is well under the time for which a transaction that holds a lock may stand still.
WORKER_TIMEOUT_SECONDS = 2


class Node:
    """With `leaves_replicas`, it connects again whenever it finds that the server is a replica.

    A managed Redis fails over by leading its address to another server, and may leave the
    connections to the demoted one open.
    """

    def __init__(
        self, location: Location, address: Address, *, leaves_replicas: bool = False, **options: Any
    ) -> None:
        self.name = name_of(address)
        self._leaves_replicas = leaves_replicas
        timeouts: dict[str, Any] = {
            "socket_timeout": WORKER_TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
        }
        self.pool = redis.ConnectionPool(**timeouts | location.pool_options(address) | options)
        self.client = redis.Redis(connection_pool=self.pool)
        self._breaker = Breaker(self.name, self.client.ping)
        # The shared pipeline sets a shorter time limit of its own, so it has its own breaker too.
        awaited = {"socket_timeout": None} | location.pool_options(address, redis.asyncio)
        breaker = Breaker(self.name, self.client.ping)
        self.call = SharedPipeline(self.name, awaited, breaker, leaves_replicas).call

    def send(self, commands: Sequence[Command]) -> list[Any]:
        return wire.without_errors(self.send_each(commands))

    def send_each(self, commands: Sequence[Command]) -> list[Any]:
        """A `RedisError` takes the place of each reply that failed."""
        try:
            with self._breaker:
                replies = self._round_trip(commands)
                kinds = set(map(type, replies))
                if NoScriptError in kinds:
                    unrun = [at for at, reply in enumerate(replies) if type(reply) is NoScriptError]
                    again = self._round_trip([wire.with_source(commands[at]) for at in unrun])
                    for at, reply in zip(unrun, again, strict=True):
                        replies[at] = reply
        except redis.RedisError as error:
            return [error] * len(commands)
        if ReadOnlyError in kinds:
            self.pool.disconnect(inuse_connections=False)
        return replies

    def info(self, *sections: bytes) -> dict[str, str]:
        (report,) = self.send([(b"INFO", *sections)])
        if self._leaves_replicas and wire.is_replica(report):
            self.pool.disconnect(inuse_connections=False)
            (report,) = self.send([(b"INFO", *sections)])
        return wire.info_fields(report)

    def run_id(self) -> bytes:
        return runs.run_in(self.info(*runs.INFO_SECTIONS))

    def _round_trip(self, commands: Sequence[Command]) -> list[Any]:
        """redis-py's own pipeline takes four times the CPU, which a rebuild would feel."""
        packed = b"".join(map(wire.pack, commands))
        replies: list[Any] = []
        connection = self.pool.get_connection()
        try:
            leases.check()
            connection.send_packed_command([packed])
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except ResponseError as error:
                    replies.append(error)
        except BaseException:
            connection.disconnect()  # The next caller must not get replies that were left unread.
            raise
        finally:
            self.pool.release(connection)
        return replies
