"""One Redis server, for an event loop."""

import asyncio
import time
from typing import Any

import redis.asyncio
from django.conf import settings
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError, ResponseError

from foundation.stores.batching import Batcher
from foundation.stores.redis import runs
from foundation.stores.redis.commands import Command, is_replica, pack, script_sources
from foundation.stores.redis.nodes import ASKING, WATCHED_SECONDS, connection_options
from foundation.stores.redis.urls import Address, Location, name_of

# A reply, and the run of the server that gave it.
Answer = tuple[Any, bytes]

PAUSE_AFTER_TIMEOUT_SECONDS = 0.25
# A server can be deposed and promoted again without closing its connections, but not this fast.
RUN_KEPT_SECONDS = 0.25


class Line:
    """One connection on which waiting commands go out together. They must be safe to repeat.

    Equal commands in a batch are sent once and share a reply, which callers must not alter.
    Once the server has kept a batch waiting, all are refused at once until it answers again.
    """

    def __init__(
        self,
        location: Location,
        address: Address,
        *,
        asking: bool = False,
        leaves_replicas: bool = False,
    ) -> None:
        self._leaves_replicas = leaves_replicas
        self._name = name_of(address)
        defaults: dict[str, Any] = {"protocol": 2, "socket_timeout": None}
        self._options = defaults | connection_options(
            redis.asyncio, address, location.uses_tls, location.options
        )
        # For the keys of a slot that is on its way to this server.
        self._lead: bytes = pack(ASKING) if asking else b""
        self._run = b""
        self._run_known_until = 0.0
        self._connection: AbstractConnection | None = None
        self._reviving: asyncio.Task[None] | None = None
        self._wanted_at = 0.0
        batcher: Batcher[Command, Answer] = Batcher(self._send, max_batch=256, max_waiting=20_000)
        self.call = batcher.submit

    async def _send(self, commands: list[Command]) -> list[Answer | Exception]:
        if self._reviving is not None:
            self._wanted_at = time.monotonic()
            raise redis.TimeoutError(f"Redis at {self._name} is not answering")
        kept = self._connection is not None
        try:
            async with asyncio.timeout(settings.REDIS_TIMEOUT_SECONDS):
                return await self._exchange(commands)
        except TimeoutError:
            await self._disconnect()
            self._wanted_at = time.monotonic()
            self._reviving = asyncio.create_task(self._revive())
            raise redis.TimeoutError(f"Redis at {self._name} did not answer in time") from None
        except redis.RedisError:
            await self._disconnect()
            if not kept:
                raise
        return await self._send(commands)

    async def _revive(self) -> None:
        try:
            while self._connection is None and time.monotonic() - self._wanted_at < WATCHED_SECONDS:
                try:
                    async with asyncio.timeout(settings.REDIS_TIMEOUT_SECONDS):
                        await self._connect()
                except (TimeoutError, redis.RedisError):
                    await self._disconnect()
                    await asyncio.sleep(PAUSE_AFTER_TIMEOUT_SECONDS)
        finally:
            self._reviving = None

    async def _exchange(self, commands: list[Command]) -> list[Answer | Exception]:
        connection = self._connection or await self._connect()
        if time.monotonic() > self._run_known_until:
            report = await self._learn_run(connection)
            if self._leaves_replicas and is_replica(report):
                # It has been demoted, and its address may lead to the new primary by now.
                await self._disconnect()
                connection = await self._connect()
        answers: dict[Command, Any] = dict.fromkeys(commands)
        lead, run = self._lead, self._run
        packed = lead + lead.join(map(pack, answers))
        await connection.send_packed_command(packed, check_health=False)
        for command in answers:
            if lead:
                await connection.read_response()
            try:
                answers[command] = (await connection.read_response(), run)
            except NoScriptError:
                raise  # Connecting again loads the scripts.
            except ResponseError as error:
                answers[command] = error
        return [answers[command] for command in commands]

    async def _connect(self) -> AbstractConnection:
        connection: AbstractConnection
        connection = redis.asyncio.ConnectionPool(**self._options).make_connection()
        self._connection = connection
        await self._learn_run(connection)
        for source in list(script_sources.values()):
            await connection.send_command("SCRIPT", "LOAD", source)
            await connection.read_response()
        return connection

    async def _learn_run(self, connection: AbstractConnection) -> bytes:
        """Gives the server's INFO."""
        self._run_known_until = time.monotonic() + RUN_KEPT_SECONDS
        await connection.send_packed_command(pack(runs.ASK))
        report: bytes = await connection.read_response()
        self._run = runs.run_in(report)
        return report

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await connection.disconnect(nowait=True)
