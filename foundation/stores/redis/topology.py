"""Which server is the primary of each slot, as a lease.

A process acts on what it was told for `LEASE_SECONDS`, and waits as long before it uses a server
that has newly become a primary. So every process has left a deposed primary, even one that still
answers, before any uses its successor. Nothing is asked while the store is not in use.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from math import inf

from django.conf import settings
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from foundation.stores.redis.discovery import NoPrimary, Range
from foundation.stores.redis.nodes import in_thread
from foundation.stores.redis.urls import Address

LEASE_SECONDS = 0.6
RENEWED_AFTER_SECONDS = 0.25
# For so long after a renewal has failed, callers are refused without waiting for the next.
FAILURE_KEPT_SECONDS = 2


class Topology:
    def __init__(self, find: Callable[[], list[Range]]) -> None:
        self._find = find
        self._ranges: list[Range] = []
        self._owners: list[Address | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        self._usable_at: dict[Address, float] = {}
        self._lock = threading.Lock()
        self._renewal: Future[None] | None = None
        self._asked_at = self._found_at = self._failed_at = -inf
        self._failure = ""

    def primaries(self) -> list[Address]:
        return sorted({each.primary for each in self._ranges})

    def owner(self, slot: int) -> Address:
        if (address := self._owners[slot]) is None:
            raise NoPrimary(f"No node of the cluster serves slot {slot}")
        return address

    def seconds_until_usable(self, address: Address) -> float:
        now = time.monotonic()
        return self._usable_at.setdefault(address, now + LEASE_SECONDS) - now

    def renew_if_due(self) -> None:
        if time.monotonic() - self._asked_at > RENEWED_AFTER_SECONDS:
            self._renewing()

    def is_held(self) -> bool:
        self.renew_if_due()
        return time.monotonic() - self._found_at < LEASE_SECONDS

    def hold(self) -> None:
        deadline = time.monotonic() + settings.REDIS_TIMEOUT_SECONDS
        while not self.is_held():
            seconds = self._seconds_left(deadline)
            wait([self._renewing()], seconds)

    async def hold_async(self) -> None:
        deadline = time.monotonic() + settings.REDIS_TIMEOUT_SECONDS
        while not self.is_held():
            seconds = self._seconds_left(deadline)
            await asyncio.wait([asyncio.wrap_future(self._renewing())], timeout=seconds)

    def _seconds_left(self, deadline: float) -> float:
        now = time.monotonic()
        if now - self._failed_at < FAILURE_KEPT_SECONDS:
            raise NoPrimary(self._failure)
        if now >= deadline:
            raise NoPrimary("It could not be learned in time which Redis is the primary")
        return deadline - now

    def _renewing(self) -> Future[None]:
        with self._lock:
            if self._renewal is None or self._renewal.done():
                self._asked_at = time.monotonic()
                self._renewal = in_thread(self._renew)
            return self._renewal

    def _renew(self) -> None:
        asked_at = self._asked_at
        try:
            ranges = self._find()
        except Exception as error:  # Whatever it is, the callers must hear of it.
            self._failure, self._failed_at = str(error), time.monotonic()
            return
        if ranges != self._ranges:
            self._adopt(ranges)
        self._found_at, self._failed_at = asked_at, -inf

    def _adopt(self, ranges: list[Range]) -> None:
        owners: list[Address | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, primary in ranges:
            owners[first : last + 1] = [primary] * (last + 1 - first)
            self.seconds_until_usable(primary)
        before = self.primaries()
        self._owners, self._ranges = owners, ranges
        for deposed in set(before) - set(self.primaries()):
            del self._usable_at[deposed]
