"""Ingest with few and with many events stored, and then pruning them while scores go on.

A prune takes every mode's events, so this starts an install of its own.
"""

import asyncio
import random
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import moderating
from benchmarks.bench import Bench, own_install, settle
from benchmarks.database import connected
from benchmarks.flowrank import GAME
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scratch import ALL_TIME, Scratch
from benchmarks.stream import Stream

ROUNDS = 10
KEPT_RATE_TARGET_PERCENT = 80
EVENTS_A_SECOND = 1_000

_CLOSED = "SELECT count(*) FROM scoring_partition WHERE last_received_at <= now()"


async def run(bench: Bench, outcome: Outcome) -> None:
    size = bench.flowrank.population.size
    async with own_install(bench, size) as flowrank, connected(flowrank.stack) as database:
        scratch = Scratch(flowrank, database)
        mode = await scratch.add_mode("history", policy="cumulative", schedules=ALL_TIME)
        await flowrank.load(mode)
        await scratch.wait_until_full(mode)
        await _grow(scratch, mode, outcome)
        beside = await scratch.add_mode("beside", schedules=ALL_TIME)
        await _prune(scratch, beside, flowrank.stack.data / "export", outcome)
        await flowrank.stack.watched_command("verify", f"{GAME}:{mode}")  # It fails on drift.


async def _grow(scratch: Scratch, mode: str, outcome: Outcome) -> None:
    flowrank, size = scratch.flowrank, scratch.flowrank.population.size
    rates = []
    for number in range(ROUNDS):
        progress(f"Storing events, round {number + 1} of {ROUNDS}")
        chance = random.Random(number)
        events = (moderating.event(mode, chance.randrange(size), 1) for _ in range(size))
        rates.append(size / await moderating.timed_load(flowrank, mode, events))
    kept_percent = 100 * rates[-1] / rates[0]
    outcome.figures += [
        Figure("events/s, first round", rates[0], decimals=0),
        Figure("events/s, last round", rates[-1], decimals=0),
        Figure("last to first, %", kept_percent, at_least=KEPT_RATE_TARGET_PERCENT),
    ]
    outcome.notes.append(f"events a second by round: {', '.join(f'{r:,.0f}' for r in rates)}")


async def _prune(scratch: Scratch, mode: str, export: Path, outcome: Outcome) -> None:
    flowrank, database = scratch.flowrank, scratch.database
    stream = Stream(flowrank, [mode], EVENTS_A_SECOND, outcome)
    await stream.warm_up()
    await settle(flowrank, outcome)
    (stored,) = await database.row("SELECT count(*) FROM scoring_event")
    (closed,) = await database.row(_CLOSED)
    progress("Pruning")
    before, began = datetime.now(UTC).isoformat(), time.perf_counter()
    command = ["prune", "--before", before, "--export", str(export), "--unarchived"]
    pruning = asyncio.create_task(flowrank.stack.watched_command(*command))
    # A score sent any sooner would keep the last partition from being pruned.
    await database.wait_for(
        "the last partition to close", f"({_CLOSED}) > %s", closed, seconds=60, every_seconds=0.02
    )
    async with stream.flowing():
        peak_mib = await pruning
        seconds = time.perf_counter() - began
    if (await database.row("SELECT count(*) FROM scoring_event WHERE received_at < %s", before))[0]:
        outcome.faults.append("some events were not pruned")
    outcome.figures += [
        Figure("prune, s", seconds),
        Figure("pruned events/s", stored / seconds, decimals=0),
        Figure("prune, peak MiB", peak_mib),
        Figure("exported bytes an event", _bytes_in(export) / stored, decimals=0),
    ]
    outcome.notes.append(f"{stored:,} events were stored, and then pruned")
    stream.report()


def _bytes_in(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.iterdir())
