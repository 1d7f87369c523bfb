"""Thousands of live clients, on a board where every version moves nearly every rank."""

import asyncio
import gc
import itertools
import random
import resource
import signal
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from benchmarks.bench import Bench, settle
from benchmarks.flowrank import GAME, FlowRank
from benchmarks.population import Event, player_id
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.scratch import scratch_modes
from benchmarks.waiting import wait_until
from benchmarks.watchers import Watcher

TOP_CLIENTS, AROUND_CLIENTS, PLAYERS = 10_000, 2_000, 100_000
BATCHES_A_SECOND, BATCH = 20, 50
PROBES_A_BATCH = 10
SCORE_RANGE = 10**9
SEEN_TARGET_MS = 1_000
KB_TARGET = 40
RECONNECT_TARGET_SECONDS = 10

Probes = Callable[[int], list[tuple[Event, Sequence[Watcher]]]]  # Of a batch, by its number.


async def run_top(transport: str, bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    count = min(TOP_CLIENTS, flowrank.population.size // 4)
    async with _board(bench, outcome) as board:
        watchers = await _watchers(flowrank, board, transport, count, lambda _: ("top=10", 0))

        def probes(batch: int) -> list[tuple[Event, Sequence[Watcher]]]:
            return (
                [] if batch % BATCHES_A_SECOND else [(Event(0, 2 * SCORE_RANGE + batch), watchers)]
            )

        await restart_web(flowrank)  # Or memory that it had freed would be used again.
        before = _web_bytes(flowrank)
        async with _connected(watchers):
            await _measure(bench, board, watchers, probes, outcome)
            kilobytes = (_web_bytes(flowrank) - before) / count / 1000
            started = time.perf_counter()
            await restart_web(flowrank)
            restart_seconds = time.perf_counter() - started
            await _all_live(watchers, drops=1)
            seconds = time.perf_counter() - started
    outcome.figures += [
        Figure("server KB a client", kilobytes, at_most=KB_TARGET),
        Figure("SIGTERM until the server answers, s", restart_seconds),
        Figure("SIGTERM until all are back, s", seconds, at_most=RECONNECT_TARGET_SECONDS),
    ]


async def run_around(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    count = min(AROUND_CLIENTS, flowrank.population.size // 4)
    async with _board(bench, outcome) as board:
        watchers = await _watchers(
            flowrank, board, "websocket", count, lambda own: (f"player={player_id(own)}", own)
        )
        turns = itertools.cycle(range(count))
        scores = [_first_score(player) for player in range(count)]

        def probes(batch: int) -> list[tuple[Event, Sequence[Watcher]]]:
            players = list(itertools.islice(turns, PROBES_A_BATCH))
            for player in players:
                scores[player] += SCORE_RANGE // 1000
            return [(Event(player, scores[player]), [watchers[player]]) for player in players]

        async with _connected(watchers):
            await _measure(bench, board, watchers, probes, outcome)


@asynccontextmanager
async def _board(bench: Bench, outcome: Outcome) -> AsyncIterator[str]:
    """Under `latest`, so that a random score takes its player anywhere."""
    flowrank = bench.flowrank
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("live", policy="latest")
        await flowrank.load(mode, _first_score, size=_size(flowrank))
        await settle(flowrank, outcome)
        yield mode


def _size(flowrank: FlowRank) -> int:
    return min(PLAYERS, flowrank.population.size)


def _first_score(player: int) -> int:
    return random.Random(player).randrange(SCORE_RANGE)


async def _watchers(
    flowrank: FlowRank,
    mode: str,
    transport: str,
    count: int,
    view: Callable[[int], tuple[str, int]],
) -> list[Watcher]:
    """Each has a token of its own. `view` gives its query, and the player whom it awaits."""
    watchers = []
    for own in range(count):
        query, awaited = view(own)
        path = f"/v1/boards/{GAME}:{mode}/live?{query}&token={await flowrank.token_for(own)}"
        watchers.append(Watcher(flowrank.client.address, path, transport, player_id(awaited)))
    return watchers


@asynccontextmanager
async def _connected(watchers: list[Watcher]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(watcher.keep_connected()) for watcher in watchers]
    try:
        await _all_live(watchers, drops=0)
        gc.freeze()  # A collection that walked the clients would show as the server's delay.
        for watcher in watchers:
            watcher.drops = 0
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _all_live(watchers: list[Watcher], drops: int) -> None:
    async def obstacle() -> str | None:
        missing = sum(not each.is_live or each.drops < drops for each in watchers)
        return f"{missing:,} are not" if missing else None

    await wait_until("every client to be live", obstacle, seconds=90, every_seconds=0.1)


async def _measure(
    bench: Bench, mode: str, watchers: list[Watcher], probes: Probes, outcome: Outcome
) -> None:
    flowrank, chance = bench.flowrank, random.Random(bench.seed)
    others = range(len(watchers), _size(flowrank))
    heard_before, started = sum(each.snapshots for each in watchers), time.perf_counter()

    async def send(batch: int) -> None:
        found = probes(batch)
        events = [event for event, _ in found]
        while len(events) < BATCH:
            events.append(Event(chance.choice(others), chance.randrange(SCORE_RANGE)))
        for event, waiting in found:
            awaited = (event.score, started + batch / BATCHES_A_SECOND)
            for watcher in waiting:
                watcher.awaited.append(awaited)
        answer = await flowrank.client.send(flowrank.batch(events, mode))
        if not answer.ok or b'"error"' in answer.body:
            outcome.faults.append(f"a batch was not stored whole: {answer}")

    async def obstacle() -> str | None:
        waiting = sum(bool(each.awaited) for each in watchers)
        return f"{waiting:,} have not" if waiting else None

    async with asyncio.TaskGroup() as group:
        for batch in range(bench.ingest_seconds * BATCHES_A_SECOND):
            await asyncio.sleep(max(0, started + batch / BATCHES_A_SECOND - time.perf_counter()))
            group.create_task(send(batch))
    await wait_until("every client to see every change", obstacle, seconds=30)
    heard = sum(each.snapshots for each in watchers) - heard_before
    if dropped := sum(each.drops for each in watchers):
        outcome.faults.append(f"{dropped:,} connections were dropped")
    delays = [delay for each in watchers for delay in each.delays_ms]
    outcome.figures += [
        Figure("snapshots/s", heard / (time.perf_counter() - started), decimals=0),
        Figure("seen p50 ms", percentile(delays, 50)),
        Figure("seen p99 ms", percentile(delays, 99), at_most=SEEN_TARGET_MS),
    ]
    outcome.notes.append(
        f"{len(watchers):,} clients and {BATCH * BATCHES_A_SECOND:,} events a second for "
        f"{bench.ingest_seconds} s; {len(delays):,} sightings"
    )


def _web_bytes(flowrank: FlowRank) -> int:
    return sum(process.memory_info().rss for process in flowrank.stack.family("web"))


async def restart_web(flowrank: FlowRank) -> None:
    web = flowrank.stack.family("web")[0]
    web.send_signal(signal.SIGTERM)

    async def obstacle() -> str | None:
        return "it is running" if web.is_running() else None

    await wait_until("the web server to stop", obstacle, seconds=30)
    flowrank.client.close()
    await flowrank.stack.wait_until_up(flowrank.client)
