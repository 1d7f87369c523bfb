"""Sends the commands that are waiting in an event loop to one server, in one round trip.

redis-py's asyncio clients take two to five times the CPU for each read (docs/architecture.md has
the figures), and cannot say which run of a server gave a reply.
"""

import asyncio
import time
from typing import Any

import redis.asyncio
from django.conf import settings
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError, ResponseError

from foundation.stores.batching import Batcher
from foundation.stores.redis import runs
from foundation.stores.redis.breaker import Breaker
from foundation.stores.redis.commands import Command, info_fields, is_replica, pack, script_sources

# A reply, and the run of the server that gave it.
Answer = tuple[Any, bytes]


class SharedPipeline:
    """Its commands must be safe to repeat, since a batch is sent again if the connection broke.

    Equal commands in a batch are sent once and share a reply, which callers must not alter.
    """

    def __init__(
        self, name: str, options: dict[str, Any], breaker: Breaker, leaves_replicas: bool
    ) -> None:
        self._name, self._options, self._leaves_replicas = name, options, leaves_replicas
        self._breaker = breaker
        self._run, self._run_known_until = b"", 0.0
        self._connection: AbstractConnection | None = None
        self.call = Batcher[Command, Answer](self._send, max_batch=256, max_waiting=20_000).submit

    async def _send(self, commands: list[Command]) -> list[Answer | Exception]:
        was_connected = self._connection is not None
        with self._breaker:
            try:
                async with asyncio.timeout(settings.REDIS_TIMEOUT_SECONDS):
                    return await self._round_trip(commands)
            except TimeoutError:
                await self._disconnect()
                raise redis.TimeoutError(f"Redis at {self._name} did not answer in time") from None
            except redis.RedisError:
                await self._disconnect()
                if not was_connected:
                    raise
        return await self._send(commands)

    async def _round_trip(self, commands: list[Command]) -> list[Answer | Exception]:
        connection = self._connection or await self._connect()
        if time.monotonic() > self._run_known_until:
            report = await self._learn_run(connection)
            if self._leaves_replicas and is_replica(report):
                await self._disconnect()
                connection = await self._connect()
        answers: dict[Command, Any] = dict.fromkeys(commands)
        run = self._run
        await connection.send_packed_command(b"".join(map(pack, answers)), check_health=False)
        for command in answers:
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
        self._run_known_until = time.monotonic() + runs.KEPT_SECONDS
        await connection.send_command("INFO", *runs.INFO_SECTIONS)
        report: bytes = await connection.read_response()
        self._run = runs.run_in(info_fields(report))
        return report

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await connection.disconnect(nowait=True)
