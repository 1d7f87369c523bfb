"""How soon the main board is fresh again once a killed or paused process is back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from itertools import count

import psutil

from benchmarks.bench import Bench, settle
from benchmarks.flowrank import BACKLOG_SECONDS, FlowRank
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios.ingest import BATCH
from benchmarks.stack import Stack, signal_all
from benchmarks.waiting import wait_until

PROCESSES = ("redis", "postgres", "web", "worker", "background", "beat")
# Long enough for reads to turn stale and for connections to time out.
PAUSE_SECONDS = 6
POLL_SECONDS = 0.02
TARGET_SECONDS = 5
REDIS_TARGET_SECONDS = 20
CALM_EVENTS_A_SECOND = 1_000
# Longer than workers leave between two snapshots, unless they judge that one would not fit.
SNAPSHOT_PATIENCE_SECONDS = 660


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    await settle(flowrank, outcome)
    for name in PROCESSES:
        for way, suffer in (("killed", _kill), ("paused", _pause)):
            progress(f"  {name} {way}")
            await flowrank.wait_until_ready()
            await suffer(flowrank, name)
            back_at = time.time()
            await _show_a_new_score(flowrank, back_at)
            seconds = time.time() - back_at
            outcome.figures.append(Figure(f"{name} {way}, s", seconds, at_most=TARGET_SECONDS))
    for rate in (CALM_EVENTS_A_SECOND, bench.rate):
        async with scores_arriving(flowrank, rate):
            await _restart_redis(flowrank, outcome, f"redis at {rate:,} a second")
        await flowrank.drain()


async def _restart_redis(flowrank: FlowRank, outcome: Outcome, title: str) -> None:
    """It is killed at the worst moment, as it begins to replace its snapshot."""
    for way, end in (("stopped", psutil.Process.terminate), ("killed", psutil.Process.kill)):
        progress(f"  {title}, {way}")
        await flowrank.wait_until_ready()
        if way == "killed":
            age_seconds = await _await_second_snapshot(flowrank.stack)
            outcome.notes.append(
                f"{title} had last saved or started {age_seconds} s before the kill"
            )
        signalled_at = time.time()
        await _kill(flowrank, "redis", end)
        back_at = time.time()
        viewer = flowrank.population.viewers[0]
        exact = flowrank.rank(viewer, viewer)
        await flowrank.poll("an exact read", exact, bool, seconds=flowrank.patience_seconds)
        exact_seconds = time.time() - back_at
        await _show_a_new_score(flowrank, back_at)
        outcome.figures += [
            Figure(f"{title}, {way}: ending, s", back_at - signalled_at),
            Figure(f"{title}, {way}: exact read, s", exact_seconds, at_most=REDIS_TARGET_SECONDS),
            Figure(f"{title}, {way}: fresh read, s", time.time() - back_at),
        ]


async def _await_second_snapshot(stack: Stack) -> int:
    """Waits until this run's second snapshot begins, and gives the age of the last finished one."""
    while True:
        info = await asyncio.to_thread(stack.redis_info)
        age_seconds = int(time.time()) - int(info["rdb_last_save_time"])
        if int(info["rdb_saves"]) >= 2 or age_seconds > SNAPSHOT_PATIENCE_SECONDS:
            return age_seconds
        await asyncio.sleep(0.25)


@asynccontextmanager
async def scores_arriving(flowrank: FlowRank, rate: int) -> AsyncIterator[None]:
    async def send() -> None:
        started = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            for number in count():
                await asyncio.sleep(max(0, started + number * BATCH / rate - time.perf_counter()))
                events = [flowrank.traffic.event() for _ in range(BATCH)]
                group.create_task(flowrank.client.send(flowrank.batch(events)))

    sending = asyncio.create_task(send())
    try:
        yield
    finally:
        sending.cancel()
        with suppress(asyncio.CancelledError):
            await sending


async def _kill(
    flowrank: FlowRank, name: str, end: Callable[[psutil.Process], None] = psutil.Process.kill
) -> None:
    """Returns as its successor is launched, so the time includes all of its start-up."""
    family = flowrank.stack.family(name)
    signal_all(family, end)

    async def obstacle() -> str | None:
        return None if _leader(flowrank.stack, name) not in (None, family[0]) else "it is down"

    await wait_until(f"{name} to be started", obstacle, seconds=120, every_seconds=POLL_SECONDS)


async def _pause(flowrank: FlowRank, name: str) -> None:
    """A score and a read arrive meanwhile, so that there is something to time out."""
    event = flowrank.traffic.probe()
    requests = flowrank.submit(event), flowrank.rank(flowrank.population.viewers[0], event.player)
    with flowrank.stack.paused(name):
        sending = [asyncio.create_task(flowrank.client.send(each)) for each in requests]
        await asyncio.sleep(PAUSE_SECONDS)
    for task in sending:
        task.cancel()


async def _show_a_new_score(flowrank: FlowRank, back_at: float) -> None:
    event = flowrank.traffic.probe()
    submit = flowrank.submit(event)
    rank = flowrank.rank(flowrank.population.viewers[0], event.player)

    async def is_refused() -> str | None:
        answer = await flowrank.client.send(submit)
        return None if answer.ok else str(answer)

    async def is_behind() -> str | None:
        answer = await flowrank.client.send(rank)
        if not answer.ok:
            return str(answer)
        body = answer.json()
        is_fresh = not body["stale"] and datetime.fromisoformat(body["asOf"]).timestamp() > back_at
        return None if is_fresh and body["entry"]["score"] == event.score else str(answer)

    for what, obstacle in (("a score to be accepted", is_refused), ("a fresh read", is_behind)):
        await wait_until(what, obstacle, seconds=BACKLOG_SECONDS, every_seconds=POLL_SECONDS)


def _leader(stack: Stack, name: str) -> psutil.Process | None:
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        return stack.family(name)[0]
    return None
