"""What a mode's checks cost: the same traffic to a mode with all three and to one with none.

Checks run as events are applied, so the clock includes the drain.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from statistics import mean

from benchmarks import moderating, wrk
from benchmarks.bench import Bench, settle
from benchmarks.moderating import EventBody, event
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import ALL_TIME, scratch_modes

COST_TARGET_PERCENT = 10
ROUNDS = 4
MAX_SCORE = 1_000_000
# Every event meets each check, and none fails one.
CHECKS = {"minScore": 0, "maxScore": MAX_SCORE, "maxEventsPerMinute": 10_000}
SINGLES_PREPARED_A_SECOND = 30_000
BATCH, BATCH_CONNECTIONS = 100, 16
# A turn of batches is a fixed amount of work: this many events for each of its seconds.
BATCHED_A_SECOND = 20_000

Turn = Callable[[Bench, Outcome, str, Iterator[EventBody], int], Awaitable[float]]


async def run(bench: Bench, outcome: Outcome) -> None:
    async with scratch_modes(bench.flowrank) as scratch:
        off = await scratch.add_mode("unchecked", schedules=ALL_TIME)
        on = await scratch.add_mode("checked", schedules=ALL_TIME, checks=CHECKS)
        await settle(bench.flowrank, outcome)
        for name, turn in (("single", _singles), ("batch", _batches)):
            await _compare(bench, outcome, name, turn, off, on)
        cases = await bench.flowrank.manage("GET", "/cases?state=open")
        if any(case["modeId"] == on for case in cases["cases"]):
            outcome.faults.append("a check held an event, so the two modes did different work")


async def _compare(
    bench: Bench, outcome: Outcome, name: str, turn: Turn, off: str, on: str
) -> None:
    rates: dict[str, list[float]] = {off: [], on: []}
    for mode in rates:
        await turn(bench, outcome, mode, _events(bench, mode, f"{name} warm-up"), 1)
    for number in range(ROUNDS):
        # Each goes first in turn, so that a drift in the machine's speed favours neither.
        for mode in (on, off) if number % 2 else (off, on):
            events = _events(bench, mode, f"{name} {number}")
            seconds = max(1, bench.seconds // ROUNDS)
            rates[mode].append(await turn(bench, outcome, mode, events, seconds))
    cost = _cost_percent(mean(rates[off]), mean(rates[on]))
    outcome.figures += [
        Figure(f"{name}: events/s, checks off", mean(rates[off]), decimals=0),
        Figure(f"{name}: events/s, checks on", mean(rates[on]), decimals=0),
        Figure(f"{name}: cost, %", cost, at_most=COST_TARGET_PERCENT),
    ]
    by_round = ", ".join(f"{each:.1f}%" for each in map(_cost_percent, rates[off], rates[on]))
    outcome.notes.append(f"{name}: the cost in each round was {by_round}")


def _cost_percent(rate_off: float, rate_on: float) -> float:
    return 100 * (1 - rate_on / rate_off)


def _events(bench: Bench, mode: str, round_name: str) -> Iterator[EventBody]:
    """Both modes get the same players and scores in a round."""
    chance = random.Random(f"{bench.seed} {round_name}")
    while True:
        player = chance.randrange(bench.flowrank.population.size)
        yield event(mode, player, chance.randrange(MAX_SCORE))


async def _singles(
    bench: Bench, outcome: Outcome, mode: str, events: Iterator[EventBody], seconds: int
) -> float:
    client, key = bench.flowrank.client, bench.flowrank.manager_key
    enough = islice(events, SINGLES_PREPARED_A_SECOND * seconds)
    with wrk.prepared(client.render("POST", "/v1/scores", key, each) for each in enough) as file:
        totals = await wrk.replay(client.address, file, seconds, once=True)
        stopped = time.perf_counter()
        await moderating.drain(bench.flowrank, mode)
        drain_seconds = time.perf_counter() - stopped
    outcome.faults += totals.faults()
    return totals.succeeded / (totals.seconds + drain_seconds)


async def _batches(
    bench: Bench, outcome: Outcome, mode: str, events: Iterator[EventBody], seconds: int
) -> float:
    flowrank, count = bench.flowrank, BATCHED_A_SECOND * seconds
    prepared = iter(list(moderating.batches(flowrank, islice(events, count), BATCH)))

    async def send() -> None:
        for batch in prepared:
            await flowrank.store(batch)

    started = time.perf_counter()
    await asyncio.gather(*(send() for _ in range(BATCH_CONNECTIONS)))
    await moderating.drain(flowrank, mode)
    return count / (time.perf_counter() - started)
