"""How soon the main board is fresh again once a killed or paused process is back."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime

import psutil

from benchmarks.bench import Bench, settle
from benchmarks.flowrank import BACKLOG_SECONDS, FlowRank
from benchmarks.report import Figure, Outcome, progress
from benchmarks.stack import Stack, signal_all
from benchmarks.waiting import wait_until

PROCESSES = ("redis", "postgres", "web", "worker", "background", "beat")
# Long enough for reads to turn stale and for connections to time out.
PAUSE_SECONDS = 6
POLL_SECONDS = 0.02
TARGET_SECONDS = 5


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


async def _kill(flowrank: FlowRank, name: str) -> None:
    """Returns as its successor is launched, so the time includes all of its start-up."""
    family = flowrank.stack.family(name)
    signal_all(family, psutil.Process.kill)

    async def obstacle() -> str | None:
        return None if _leader(flowrank.stack, name) not in (None, family[0]) else "it is down"

    await wait_until(f"{name} to be started", obstacle, seconds=60, every_seconds=POLL_SECONDS)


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
