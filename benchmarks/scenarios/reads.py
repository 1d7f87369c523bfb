"""Each kind of read, flat out, under player tokens."""

import asyncio
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice

from benchmarks import wrk
from benchmarks.answers import Read, fault
from benchmarks.bench import Bench, settle
from benchmarks.cpu import CpuProfile
from benchmarks.report import Outcome, Throughput, compared
from benchmarks.service import Service

P99_TARGET_MS = 50
CHECKS_BEFORE = 100
CHECKS_A_SECOND = 5
MOVING_EVENTS_A_SECOND = 50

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


def friends(service: Service, _: random.Random, viewers: Sequence[int] = ()) -> Iterator[Read]:
    population = service.population
    return cycle(
        Read(service.friends(viewer), players=frozenset([viewer, *population.friends(viewer)]))
        for viewer in viewers or population.viewers
    )


async def run_friends(bench: Bench, outcome: Outcome) -> None:
    for service in bench.services:
        await service.store_friends(service.population.viewers)
    await run(friends, bench, outcome)


async def run(reads: Reads, bench: Bench, outcome: Outcome) -> None:
    measured = [await measure(service, reads, bench, outcome) for service in bench.services]
    outcome.figures += compared("requests/s", *measured, p99_at_most=P99_TARGET_MS)


async def measure(
    service: Service, reads: Reads, bench: Bench, outcome: Outcome, *, is_moving: bool = False
) -> Throughput:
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
        moving = asyncio.create_task(_keep_moving(service, bench.seconds if is_moving else 0))
        profile = CpuProfile(bench.flowrank.stack)
        totals, _ = await asyncio.gather(
            wrk.replay(address, file, bench.seconds),
            check(CHECKS_A_SECOND * bench.seconds, 1 / CHECKS_A_SECOND),
        )
        moving.cancel()
    if service is bench.flowrank:
        outcome.notes.append(profile.note(totals.succeeded, "read"))
    outcome.faults += [f"{service.name}: {found}" for found in totals.faults()]
    return Throughput(totals.succeeded / totals.seconds, totals.p50_ms, totals.p99_ms)


def _lap(requests: Iterator[bytes], at_most: int) -> Iterator[bytes]:
    """Stops where a cycle of requests comes round again, since wrk repeats the file itself."""
    yield (first := next(requests))
    for request in islice(requests, at_most - 1):
        if request is first:
            return
        yield request


async def run_moving_friends(bench: Bench, outcome: Outcome, *, is_first: bool = False) -> None:
    """The same, while scores arrive, so that nothing which is kept by version lasts."""
    population = bench.flowrank.population
    viewers = population.first_time_viewers() if is_first else population.viewers
    reads, measured = partial(friends, viewers=viewers), []
    for service in bench.services:
        await service.store_friends(viewers)
        measured.append(await measure(service, reads, bench, outcome, is_moving=True))
    outcome.figures += compared("requests/s", *measured, p99_at_most=P99_TARGET_MS)
    outcome.notes.append(f"up to {MOVING_EVENTS_A_SECOND} single submits a second meanwhile")


async def _keep_moving(service: Service, seconds: float) -> None:
    for _ in range(int(seconds * MOVING_EVENTS_A_SECOND)):
        submitting = service.client.send(service.submit(service.traffic.event()))
        await asyncio.gather(submitting, asyncio.sleep(1 / MOVING_EVENTS_A_SECOND))
