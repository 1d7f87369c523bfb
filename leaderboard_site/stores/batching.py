"""Shared round trips: calls that are waiting at the same moment travel together."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Overloaded(Exception):
    """More work is waiting than the queue may hold."""


class Batcher(Generic[Item, Result]):
    """Keeps one batch in flight. When idle, an item is sent at once.

    A batch that was shared shows that there is load. The next may then gather for up to
    `gather_seconds`, which pays where a round trip costs much more than an item.

    `send` answers each item with its result or its own exception. If `send` raises, the whole
    batch fails. Sizes are in the units of `submit`'s `weight`.
    """

    def __init__(
        self,
        send: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        *,
        max_batch: int,
        max_waiting: int,
        gather_seconds: float = 0,
    ) -> None:
        self._gather_seconds = gather_seconds
        self._send = send
        self._max_batch = max_batch
        self._max_waiting = max_waiting
        self._waiting: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._weight = 0
        self._expected = 0
        self._gathered = asyncio.Event()
        self._runner: asyncio.Task[None] | None = None

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        if self._weight + weight > self._max_waiting:
            raise Overloaded
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, weight, future))
        self._weight += weight
        if len(self._waiting) == self._expected:
            self._gathered.set()
        if self._runner is None:
            self._runner = loop.create_task(self._run())
        return future

    async def _run(self) -> None:
        try:
            while self._waiting:
                count = await self._send_next()
                if count > 1 and self._gather_seconds and self._weight < self._max_batch / 4:
                    await self._gather(count + len(self._waiting))
        finally:
            self._runner = None

    async def _gather(self, count: int) -> None:
        """Until all who were answered have come back, or the time is up."""
        self._gathered.clear()
        self._expected = count
        timer = asyncio.get_running_loop().call_later(self._gather_seconds, self._gathered.set)
        await self._gathered.wait()
        timer.cancel()

    async def _send_next(self) -> int:
        items, futures = [], []
        floor = self._weight - self._max_batch
        while self._waiting and self._weight > floor:
            item, weight, future = self._waiting.popleft()
            self._weight -= weight
            items.append(item)
            futures.append(future)
        try:
            results = await self._send(items)
        except Exception as error:
            results = [error] * len(items)
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        return len(items)
