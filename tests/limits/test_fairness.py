"""Queues that games share."""

import asyncio
import random
import threading

import pytest

from foundation.stores.fairness import FairSemaphore, LaneQuota, Overloaded, lane, take_turn
from foundation.stores.postgres import FairThreads
from tests.foundation.test_batching import Store, on_a_loop


@on_a_loop
async def test_flooding_lane_is_refused_while_another_goes_in_the_next_batch():
    store = Store(max_batch=4, max_waiting=20)
    lane.set("flood")
    answers = [store.submit("f") for _ in range(20)]
    with pytest.raises(Overloaded):
        store.submit("f")
    lane.set("quiet")
    answers += [store.submit("a"), store.submit("b")]
    await asyncio.gather(*answers)
    assert sorted(store.batches[0]) == list("abff")


@on_a_loop
async def test_more_lanes_than_fit_in_a_batch_take_turns():
    store = Store(max_batch=2)
    answers = []
    for name in "abc":
        lane.set(name)
        answers += [store.submit(name), store.submit(name)]
    await asyncio.gather(*answers)
    assert store.batches == [["a", "b"], ["c", "a"], ["b", "c"]]


def test_room_stays_under_twice_its_limit_and_ends_empty():
    chance, room, taken = random.Random(1), LaneQuota(100), []
    for _ in range(5_000):
        wanted = (chance.choice("abcdefgh"), chance.randint(1, 30))
        try:
            room.take(*wanted)
            taken.append(wanted)
        except Overloaded:
            if taken and chance.random() < 0.2:
                room.give_back(*taken.pop(chance.randrange(len(taken))))
        assert room.total == sum(weight for _, weight in taken) < 200
    for each in taken:
        room.give_back(*each)
    assert (room.total, room.used) == (0, {})


@on_a_loop
async def test_slot_is_not_lost_with_a_waiter_who_gives_up():
    slots, order = FairSemaphore(1, max_waiting=10), []

    async def use(name):
        async with slots.acquired():
            order.append(name)

    async with slots.acquired():
        early, late, patient = (asyncio.create_task(use(name)) for name in "abc")
        await asyncio.sleep(0)
        early.cancel()
    late.cancel()  # It has just been handed the slot.
    await patient
    await use("d")
    assert order == ["c", "d"]


@on_a_loop
async def test_long_steps_let_short_work_and_other_lanes_through():
    order = []

    async def long_step(name):
        lane.set(name)
        await take_turn()
        order.append(name)

    async def short_work():
        for _ in range(3):
            await asyncio.sleep(0)
        order.append("short")

    await asyncio.gather(*map(long_step, ["flood"] * 50 + ["quiet"]), short_work())
    assert {"short", "quiet"} <= set(order[:5])


@on_a_loop
async def test_lane_that_floods_the_threads_is_refused_and_overtaken():
    threads, gate, order = FairThreads("test", 1), threading.Event(), []

    async def call(name):
        lane.set(name)
        await threads.run(lambda: (gate.wait(), order.append(name)))

    calls = asyncio.gather(*map(call, ["flood"] * 1010 + ["quiet"]), return_exceptions=True)
    await asyncio.sleep(0)
    gate.set()
    assert [type(each) for each in await calls if each] == [Overloaded] * 8
    assert order.index("quiet") <= 3
