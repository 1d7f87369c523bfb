"""One Redis server, for a thread that may block."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, ReadOnlyError, ResponseError
from redis.retry import Retry

from foundation.stores.redis.commands import (
    Command,
    info_fields,
    is_replica,
    loading,
    pack,
    without_errors,
)
from foundation.stores.redis.urls import Address, name_of

Result = TypeVar("Result")
# Is called just before commands leave, and raises to hold them back.
Guard = Callable[[], None]

TIMEOUT_SECONDS = 1.0
# Well under the time for which a transaction that holds a lock may stand still.
WORKER_TIMEOUT_SECONDS = 2
# How long a silent server is watched after it was last wanted.
WATCHED_SECONDS = 30

ASKING: Command = (b"ASKING",)


def connection_options(
    library: Any, address: Address, uses_tls: bool, options: dict[str, Any]
) -> dict[str, Any]:
    """For a connection pool of `library`, which is `redis` or `redis.asyncio`."""
    if "path" in options:
        return options | {"connection_class": library.UnixDomainSocketConnection}
    kind = library.SSLConnection if uses_tls else library.Connection
    return options | {"connection_class": kind, "host": address[0], "port": address[1]}


def in_thread(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, such a thread can start while the process ends, and holds up no end."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="redis", daemon=True).start()
    return outcome


def _unguarded() -> None:
    pass


class Node:
    """Once it has kept a caller waiting, all are refused at once until it answers again."""

    def __init__(
        self,
        address: Address,
        uses_tls: bool,
        options: dict[str, Any],
        *,
        leaves_replicas: bool = False,
    ) -> None:
        self._leaves_replicas = leaves_replicas
        self.address = address
        self.name = name_of(address)
        defaults: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": WORKER_TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        self.pool = redis.ConnectionPool(
            **defaults | connection_options(redis, address, uses_tls, options)
        )
        self._watch: Future[None] | None = None
        self._wanted_at = 0.0

    def send(self, commands: Sequence[Command]) -> list[Any]:
        return without_errors(self.exchange(commands))

    def info(self, *sections: bytes) -> dict[str, str]:
        return info_fields(self.report((b"INFO", *sections)))

    def report(self, info: Command) -> bytes:
        """If it shows that the server has been demoted, the address is tried afresh."""
        report: bytes = self.send([info])[0]
        if self._leaves_replicas and is_replica(report):
            self.pool.disconnect(inuse_connections=False)
            report = self.send([info])[0]
        return report

    def exchange(
        self, commands: Sequence[Command], guard: Guard = _unguarded, *, asking: bool = False
    ) -> list[Any]:
        """A refusal takes the place of its reply. Only what was surely not run is sent again."""
        if self._watch is not None and not self._watch.done():
            self._wanted_at = time.monotonic()
            raise redis.TimeoutError(f"Redis at {self.name} is not answering")
        try:
            replies, unknown = self._exchange(commands, guard, asking)
            if unknown:
                again = [commands[place] for place in unknown]
                without_errors(self._exchange(loading(again), guard)[0])
                for place, reply in zip(
                    unknown, self._exchange(again, guard, asking)[0], strict=True
                ):
                    replies[place] = reply
        except redis.TimeoutError:
            self._wanted_at = time.monotonic()
            self._watch = in_thread(self._await_answer)
            raise
        return replies

    def _exchange(
        self, commands: Sequence[Command], guard: Guard, asking: bool = False
    ) -> tuple[list[Any], list[int]]:
        """Also gives the places of the scripts that the server did not know."""
        lead = pack(ASKING) if asking else b""
        packed = lead + lead.join(map(pack, commands))
        replies: list[Any] = []
        unknown = []
        connection = self.pool.get_connection()
        try:
            guard()
            connection.send_packed_command([packed])
            for _ in commands:
                if asking:
                    connection.read_response()
                try:
                    replies.append(connection.read_response())
                except ReadOnlyError:
                    # Its address may lead to another server by now.
                    self.pool.disconnect(inuse_connections=False)
                    raise
                except ResponseError as error:
                    if isinstance(error, NoScriptError):
                        unknown.append(len(replies))
                    replies.append(error)
        except BaseException:
            connection.disconnect()  # Replies may be left unread.
            raise
        finally:
            self.pool.release(connection)
        return replies, unknown

    def _await_answer(self) -> None:
        """Any other failure is a quick one, which callers can be left to meet."""
        while time.monotonic() - self._wanted_at < WATCHED_SECONDS:
            with suppress(redis.TimeoutError):
                self._exchange([(b"PING",)], _unguarded)
                return
