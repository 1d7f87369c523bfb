"""Calls that share a round trip stay independent of each other."""

import asyncio
import functools

import pytest

from foundation.stores.batching import Batcher
from foundation.stores.fairness import Overloaded


def on_a_loop(test):
    @functools.wraps(test)
    def run():
        asyncio.run(asyncio.wait_for(test(), 5))

    return run


class Store:
    """Doubles each item, once it is let through."""

    def __init__(self, *, is_open=True, max_batch=100, max_waiting=100):
        self.batches = []
        self.reached, self.gate = asyncio.Event(), asyncio.Event()
        if is_open:
            self.gate.set()
        self.submit = Batcher(self._send, max_batch=max_batch, max_waiting=max_waiting).submit

    async def _send(self, items):
        self.batches.append(items)
        self.reached.set()
        await self.gate.wait()
        if "outage" in items:
            raise ConnectionError
        return [ValueError(item) if item == "bad" else item * 2 for item in items]


@on_a_loop
async def test_lone_item_is_sent_without_waiting_for_company():
    store = Store()
    answer = store.submit(1)
    await asyncio.sleep(0)
    assert store.batches == [[1]]
    assert await answer == 2


@on_a_loop
async def test_items_that_wait_together_travel_together():
    store = Store(is_open=False)
    first = store.submit(1)
    await store.reached.wait()
    later = [store.submit(2), store.submit(3)]
    store.gate.set()
    assert await asyncio.gather(first, *later) == [2, 4, 6]
    assert store.batches == [[1], [2, 3]]


@on_a_loop
async def test_batch_ends_once_it_is_full():
    store = Store(max_batch=4)
    weights = {"a": 2, "b": 2, "c": 9, "d": 1}
    await asyncio.gather(*(store.submit(*each) for each in weights.items()))
    assert store.batches == [["a", "b"], ["c"], ["d"]]


@on_a_loop
async def test_full_queue_refuses_until_it_has_room():
    store = Store(max_waiting=5)
    waiting = [store.submit(1, 3)]
    with pytest.raises(Overloaded):
        store.submit(2, 3)
    waiting.append(store.submit(3, 2))
    with pytest.raises(Overloaded):
        store.submit(4)
    assert await asyncio.gather(*waiting) == [2, 6]
    assert await store.submit(5, 5) == 10


@on_a_loop
async def test_failure_of_one_item_is_its_own():
    store = Store()
    before, bad, after = map(store.submit, [1, "bad", 2])
    with pytest.raises(ValueError, match="bad"):
        await bad
    assert (await before, await after) == (2, 4)


@on_a_loop
async def test_failed_batch_does_not_stop_the_next():
    store = Store(max_batch=2)
    *failed, later = await asyncio.gather(
        *map(store.submit, [1, "outage", 2]), return_exceptions=True
    )
    assert ([type(each) for each in failed], later) == ([ConnectionError] * 2, 4)


@on_a_loop
async def test_cancellation_of_one_item_is_its_own():
    store = Store(is_open=False)
    in_flight = [store.submit("bad"), store.submit(1), store.submit(2)]
    await store.reached.wait()
    queued = [store.submit(3), store.submit(4)]
    for cancelled in (*in_flight[:2], queued[0]):
        cancelled.cancel()
    store.gate.set()
    assert (await in_flight[2], await queued[1]) == (4, 8)
