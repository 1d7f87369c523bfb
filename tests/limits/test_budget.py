"""The order in which long answers are given room."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from foundation.http.budget import RESERVED_BYTES, Budget


def run(coroutine):
    """In a thread, since another test may have left an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


async def order_of_admission(senders):
    budget, admitted = Budget(), []

    async def ask(number, sender):
        await budget.reserve(RESERVED_BYTES, lambda: sender)
        admitted.append(number)
        budget.unreserve(RESERVED_BYTES)

    await budget.reserve(RESERVED_BYTES, str)
    asking = [asyncio.create_task(ask(*each)) for each in enumerate(senders)]
    await asyncio.sleep(0)
    budget.unreserve(RESERVED_BYTES)
    await asyncio.gather(*asking)
    return admitted


def test_newest_and_oldest_of_one_address_alternate():
    assert run(order_of_admission("aaaaa")) == [4, 0, 3, 1, 2]


def test_addresses_take_turns():
    assert run(order_of_admission("aaabaa"))[:2] == [5, 3]


@pytest.mark.parametrize("rounds", [0, 1, 2])
def test_request_that_is_cancelled_around_its_turn_keeps_no_room(rounds):
    async def cancel():
        budget = Budget()
        await budget.reserve(RESERVED_BYTES, str)

        async def ask():
            await budget.reserve(RESERVED_BYTES, str)
            budget.unreserve(RESERVED_BYTES)

        asking = asyncio.create_task(ask())
        await asyncio.sleep(0)
        budget.unreserve(RESERVED_BYTES)
        for _ in range(rounds):
            await asyncio.sleep(0)
        asking.cancel()
        await asyncio.wait([asking])
        await budget.reserve(RESERVED_BYTES, str)
        return budget.reserved.total

    assert run(cancel()) == RESERVED_BYTES
