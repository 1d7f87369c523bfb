"""Keeps a process's list of primaries up to date.

redis-py asks for the primaries only after an error, so it stays with a deposed primary that still
answers. Here a process trusts its list for `TRUSTED_SECONDS`, and waits as long before it first
uses a new primary. So every process has left the old one before any uses its successor.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, as_completed, wait
from contextlib import suppress
from functools import cache, partial
from math import inf
from typing import Any, TypeVar

import redis

from foundation.stores.redis.breaker import Result, in_thread
from foundation.stores.redis.commands import Argument, Command
from foundation.stores.redis.nodes import TIMEOUT_SECONDS, Node
from foundation.stores.redis.shared_pipeline import Answer
from foundation.stores.redis.urls import Address, Location

Server = TypeVar("Server")

TRUSTED_SECONDS = 0.6
RENEWED_AFTER_SECONDS = 0.25
# For this long after a renewal has failed, callers are refused without waiting for the next one.
FAILURE_KEPT_SECONDS = 2


class NoPrimary(redis.ConnectionError):
    """It is not known which server to use."""


def ask_all(
    servers: Iterable[Server], question: Callable[[Server], Result], errors: list[str]
) -> Iterator[Result]:
    """Yields each answer as it comes, so that the caller need not wait for the slowest."""
    asked = [in_thread(partial(question, server)) for server in servers]
    with suppress(TimeoutError):
        for answer in as_completed(asked, TIMEOUT_SECONDS):
            try:
                yield answer.result()
            except redis.RedisError as error:
                errors.append(str(error))


class DiscoveredRoute:
    """The route to servers that fail over. It asks in another thread, and only while in use."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.found: list[Address] = []
        self._node_at = cache(partial(Node, location))
        self._usable_at: dict[Address, float] = {}
        self._lock = threading.Lock()
        self._renewal: Future[None] | None = None
        self._asked_at = self._found_at = self._failed_at = -inf
        self._failure = ""

    def find_primaries(self) -> list[Address]:
        raise NotImplementedError

    def primaries(self) -> list[Node]:
        self.confirm()
        return list(map(self.usable_node, self.found))

    def primary_of(self, key: Argument) -> Node:
        self.confirm()
        return self.usable_node(self._owner((b"GET", key)))

    def send_each(self, commands: Sequence[Command]) -> list[Any]:
        return self.primary_of(b"").send_each(commands)

    async def call(self, command: Command, weight: int) -> Answer:
        if not self.is_trusted():
            await self.confirm_async()
        address = self._owner(command)
        if (seconds := self._seconds_until_usable(address)) > 0:
            await asyncio.sleep(seconds)
        return await self._node_at(address).call(command, weight)

    def usable_node(self, address: Address) -> Node:
        if (seconds := self._seconds_until_usable(address)) > 0:
            time.sleep(seconds)
        return self._node_at(address)

    def _owner(self, command: Command) -> Address:
        return self.found[0]

    def is_trusted(self) -> bool:
        """Also starts the next renewal when that is due."""
        now = time.monotonic()
        if now - self._asked_at > RENEWED_AFTER_SECONDS:
            self._start_renewal()
        return now - self._found_at < TRUSTED_SECONDS

    def confirm(self) -> None:
        """Returns once the list can be trusted, or raises `NoPrimary`."""
        for renewal, seconds in self._renewals_to_wait_for():
            wait([renewal], seconds)

    async def confirm_async(self) -> None:
        for renewal, seconds in self._renewals_to_wait_for():
            await asyncio.wait([asyncio.wrap_future(renewal)], timeout=seconds)

    def _seconds_until_usable(self, address: Address) -> float:
        now = time.monotonic()
        return self._usable_at.setdefault(address, now + TRUSTED_SECONDS) - now

    def _renewals_to_wait_for(self) -> Iterator[tuple[Future[None], float]]:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.is_trusted():
            now = time.monotonic()
            if now - self._failed_at < FAILURE_KEPT_SECONDS:
                raise NoPrimary(self._failure)
            if now >= deadline:
                raise NoPrimary("It could not be learned in time which Redis is the primary")
            yield self._start_renewal(), deadline - now

    def _start_renewal(self) -> Future[None]:
        with self._lock:
            if self._renewal is None or self._renewal.done():
                self._asked_at = time.monotonic()
                self._renewal = in_thread(self._renew)
            return self._renewal

    def _renew(self) -> None:
        try:
            found = self.find_primaries()
        except Exception as error:  # Whatever went wrong, the waiting callers must hear of it.
            self._failure, self._failed_at = str(error), time.monotonic()
            return
        for primary in found:
            self._seconds_until_usable(primary)  # This starts the wait for one that is new.
        for deposed in set(self.found) - set(found):
            del self._usable_at[deposed]
        self.found, self._found_at, self._failed_at = found, self._asked_at, -inf
