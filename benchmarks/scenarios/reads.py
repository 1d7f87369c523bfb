"""Each kind of read, flat out, under player tokens."""

import asyncio
import random
from collections.abc import Callable, Iterator
from itertools import cycle, islice

from benchmarks import wrk
from benchmarks.answers import Read, fault
from benchmarks.bench import Bench, settle
from benchmarks.report import Outcome, Throughput, compared
from benchmarks.service import Service

P99_TARGET_MS = 50
CHECKS_BEFORE = 100
CHECKS_A_SECOND = 5

Reads = Callable[[Service, random.Random], Iterator[Read]]


def top(limit: int, service: Service, _: random.Random) -> Iterator[Read]:
    return cycle(
        Read(service.top(viewer, limit), top=limit) for viewer in service.population.viewers
    )


def rank(service: Service, chance: random.Random) -> Iterator[Read]:
    for viewer in cycle(service.population.viewers):
        player = chance.randrange(service.population.size)
        yield Read(service.rank(viewer, player), players=frozenset([player]))


def around(service: Service, chance: random.Random) -> Iterator[Read]:
    for viewer in cycle(service.population.viewers):
        player = chance.randrange(service.population.size)
        yield Read(service.around(viewer, player), around=player)


def friends(service: Service, _: random.Random) -> Iterator[Read]:
    population = service.population
    return cycle(
        Read(service.friends(viewer), players=frozenset([viewer, *population.friends(viewer)]))
        for viewer in population.viewers
    )


async def run_friends(bench: Bench, outcome: Outcome) -> None:
    for service in bench.services:
        await service.store_friends()
    await run(friends, bench, outcome)


async def run(reads: Reads, bench: Bench, outcome: Outcome) -> None:
    measured = [await _measure(service, reads, bench, outcome) for service in bench.services]
    outcome.figures += compared("requests/s", *measured, p99_at_most=P99_TARGET_MS)


async def _measure(service: Service, reads: Reads, bench: Bench, outcome: Outcome) -> Throughput:
    stream = reads(service, random.Random(bench.seed))
    requests = (read.request for read in stream)
    address = service.client.address

    async def check(count: int, pause_seconds: float) -> None:
        for read in islice(stream, count):
            if found := fault(service, read, await service.client.send(read.request)):
                outcome.faults.append(f"{service.name}: {found}")
                return
            await asyncio.sleep(pause_seconds)

    await settle(service, outcome)
    await check(CHECKS_BEFORE, 0)
    with wrk.prepared(_lap(requests, wrk.WARM_UP_REQUESTS)) as file:
        warm_up = await wrk.replay(address, file, wrk.WARM_UP_SECONDS)
    with wrk.prepared(_lap(requests, warm_up.enough_for(bench.seconds))) as file:
        totals, _ = await asyncio.gather(
            wrk.replay(address, file, bench.seconds),
            check(CHECKS_A_SECOND * bench.seconds, 1 / CHECKS_A_SECOND),
        )
    outcome.faults += [f"{service.name}: {found}" for found in totals.faults()]
    return Throughput(totals.succeeded / totals.seconds, totals.p50_ms, totals.p99_ms)


def _lap(requests: Iterator[bytes], at_most: int) -> Iterator[bytes]:
    """Stops where a cycle of requests comes round again, since wrk repeats the file itself."""
    yield (first := next(requests))
    for request in islice(requests, at_most - 1):
        if request is first:
            return
        yield request
