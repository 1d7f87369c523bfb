"""Shared round trips: calls that are waiting at the same moment travel together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from foundation.stores.fairness import SHARED_LANE, FairQueue, lane

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Keeps one batch in flight. When idle, an item is sent at once.

    A batch that was shared shows that there is load. The next may then gather for up to
    `gather_seconds`, which pays where a round trip costs much more than an item.

    `send` answers each item with its result or its own exception. If `send` raises, the whole
    batch fails. Sizes are in the units of `submit`'s `weight`. Lanes share each batch evenly, and
    `max_waiting` is the limit of their `LaneQuota`.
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
        self._waiting: FairQueue[tuple[Item, asyncio.Future[Result]]] = FairQueue(max_waiting)
        self._expected = 0
        self._gathered = asyncio.Event()
        self._runner: asyncio.Task[None] | None = None

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.put((item, future), weight)
        if self._waiting.count == self._expected:
            self._gathered.set()
        if self._runner is None:
            self._runner = loop.create_task(self._run())
        return future

    async def _run(self) -> None:
        lane.set(SHARED_LANE)  # The task would otherwise inherit its first caller's lane.
        waiting = self._waiting
        try:
            while waiting.count:
                count = await self._send_next()
                if count > 1 and self._gather_seconds and waiting.quota.total < self._max_batch / 4:
                    await self._gather(count + waiting.count)
        finally:
            self._runner = None

    async def _gather(self, count: int) -> None:
        """Waits until `count` items are queued, or until `gather_seconds` have passed."""
        self._gathered.clear()
        self._expected = count
        timer = asyncio.get_running_loop().call_later(self._gather_seconds, self._gathered.set)
        await self._gathered.wait()
        timer.cancel()

    async def _send_next(self) -> int:
        batch = self._waiting.take(self._max_batch)
        items = [item for item, _ in batch]
        try:
            results = await self._send(items)
        except Exception as error:
            results = [error] * len(items)
        for (_, future), result in zip(batch, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        return len(items)
