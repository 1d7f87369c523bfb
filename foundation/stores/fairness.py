"""Sharing a web process among games, so that one which floods it is the one refused.

Each request travels in a *lane*: a game's keys, its players, or its anonymous readers.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

Item = TypeVar("Item")

# For work that serves many callers at once, or none.
SHARED_LANE = "shared"
lane: ContextVar[str] = ContextVar("lane", default=SHARED_LANE)


class Overloaded(Exception):
    """More work is waiting than the queue may hold."""


class LaneQuota:
    """A limit that lanes share. Each may use `limit`, less half of what the others use.

    So the fullest lane is refused first, a newcomer finds space, and the total stays under twice
    `limit`.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.total = 0
        self.used: dict[str, int] = {}

    def take(self, name: str, weight: int) -> None:
        if self.total + weight > self.limit and self.load(name) + weight > self.limit:
            raise Overloaded
        self.add(name, weight)

    def load(self, name: str) -> int:
        """Returns what counts against this lane's limit."""
        used = self.used.get(name, 0)
        return used + (self.total - used) // 2

    def add(self, name: str, weight: int) -> None:
        self.used[name] = self.used.get(name, 0) + weight
        self.total += weight

    def give_back(self, name: str, weight: int) -> None:
        self.total -= weight
        if left := self.used.pop(name, 0) - weight:
            self.used[name] = left


class FairQueue(Generic[Item]):
    """First in, first out within a lane. The lanes take turns."""

    def __init__(self, limit: int) -> None:
        self.quota = LaneQuota(limit)
        self.count = 0
        self._lanes: dict[str, deque[tuple[Item, int]]] = {}

    def put(self, item: Item, weight: int = 1) -> None:
        name = lane.get()
        self.quota.take(name, weight)
        if (waiting := self._lanes.get(name)) is None:
            waiting = self._lanes[name] = deque()
        waiting.append((item, weight))
        self.count += 1

    def take(self, wanted: int) -> list[Item]:
        """Takes items evenly from the lanes, until their weight reaches `wanted`."""
        items = []
        part = -(-wanted // (len(self._lanes) or 1))
        while self._lanes and wanted > 0:
            name = next(iter(self._lanes))
            waiting, taken = self._lanes.pop(name), 0
            while waiting and taken < part and taken < wanted:
                item, weight = waiting.popleft()
                items.append(item)
                taken += weight
            if waiting:
                self._lanes[name] = waiting
            self.quota.give_back(name, taken)
            wanted -= taken
        self.count -= len(items)
        return items


class FairSemaphore:
    """A semaphore whose queue is fair and bounded."""

    def __init__(self, count: int, *, max_waiting: int) -> None:
        self._free = count
        self._waiting: FairQueue[asyncio.Future[None]] = FairQueue(max_waiting)

    @asynccontextmanager
    async def acquired(self, patience_seconds: float | None = None) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            try:
                async with asyncio.timeout(patience_seconds):
                    await self._wait()
            except TimeoutError:
                raise Overloaded from None
        try:
            yield
        finally:
            self._release()

    async def _wait(self) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.put(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # The slot had just been handed over.
                self._release()
            raise

    def _release(self) -> None:
        while turns := self._waiting.take(1):
            if not turns[0].cancelled():
                turns[0].set_result(None)
                return
        self._free += 1


_long_steps = FairSemaphore(1, max_waiting=5_000)


async def take_turn() -> None:
    """Call before a millisecond or more of work on the event loop.

    One such step runs in each round of the loop, so short requests get through in between.
    """
    async with _long_steps.acquired():
        await asyncio.sleep(0)
