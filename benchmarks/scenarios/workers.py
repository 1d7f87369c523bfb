"""What more score workers and web processes give, over many modes and on one hot mode.

Each part runs alone: web processes accept a backlog while no worker runs, and then workers drain
it while nothing is sent.
"""

import copy
import os
import time
from contextlib import closing

from benchmarks.bench import Bench, own_install, settle
from benchmarks.client import Client
from benchmarks.database import Database, connected
from benchmarks.flowrank import LOAD_BATCH, MODE, FlowRank, for_each
from benchmarks.loopback import Address
from benchmarks.population import Event
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios import reads
from benchmarks.scratch import Scratch
from benchmarks.stack import free_port
from benchmarks.waiting import wait_until
from operations.production import launch

PLAYERS = 50_000
MODES = 32
BACKLOG_EVENTS_A_SECOND = 20_000  # Of --seconds.
POLL_SECONDS = 0.05


async def run(bench: Bench, outcome: Outcome) -> None:
    async with own_install(bench, PLAYERS) as flowrank, connected(flowrank.stack) as database:
        modes = await _add_modes(Scratch(flowrank, database))
        await settle(flowrank, outcome)
        for count in _process_counts():
            progress(f"  {count} of each")
            address = Address("127.0.0.1", free_port())
            web = launch.web(address.host, address.port, count)
            with flowrank.stack.also_running(web), closing(Client(address)) as client:
                through = copy.copy(flowrank)
                through.client = client
                await flowrank.stack.wait_until_up(client)
                ranks = await reads.measure(through, reads.rank, bench, outcome)
                _add(outcome, f"{count} web: rank reads/s", ranks.per_second)
                for name, targets in ((f"{MODES} modes", modes), ("one mode", [MODE])):
                    events = BACKLOG_EVENTS_A_SECOND * bench.seconds
                    accepted, applied = await _rates(through, database, targets, events, count)
                    _add(outcome, f"{count} web: events/s accepted, {name}", accepted)
                    _add(outcome, f"{count} workers: events/s applied, {name}", applied)
        await flowrank.stack.watched_command("verify")
    outcome.notes.append(f"{PLAYERS:,} players; half of the events improve a standing")


def _process_counts() -> list[int]:
    cores = max(2, os.cpu_count() or 1)
    return [count for count in (1, 2, 4, 8, 16) if count <= cores]


def _add(outcome: Outcome, measure: str, rate: float) -> None:
    outcome.figures.append(Figure(measure, rate, decimals=0))


async def _add_modes(scratch: Scratch) -> list[str]:
    """They share the main board's players out between them."""
    flowrank = scratch.flowrank
    modes = [await scratch.add_mode(f"shared-{number}") for number in range(MODES)]
    events = [Event(player, flowrank.population.loaded_score(player)) for player in range(PLAYERS)]
    await for_each(_batches(flowrank, modes, events), flowrank.store)
    await scratch.database.wait_until_nothing_is_owed(flowrank.patience_seconds)
    return modes


def _batches(flowrank: FlowRank, modes: list[str], events: list[Event]) -> list[bytes]:
    sent = [(modes[event.player % len(modes)], event) for event in events]
    firsts = range(0, len(sent), LOAD_BATCH)
    return [flowrank.mixed_batch(sent[first : first + LOAD_BATCH]) for first in firsts]


async def _rates(
    flowrank: FlowRank, database: Database, modes: list[str], event_count: int, workers: int
) -> tuple[float, float]:
    """Events a second accepted, and then applied and shown."""
    batches = _batches(flowrank, modes, [flowrank.traffic.event() for _ in range(event_count)])
    before = counted = await database.events_counted()

    async def is_untouched() -> str | None:
        nonlocal counted
        counted = await database.events_counted()
        return "no batch was applied" if counted == before else None

    with flowrank.stack.paused("worker"):
        started = time.perf_counter()
        await for_each(batches, flowrank.store)
        accepted = event_count / (time.perf_counter() - started)
        with flowrank.stack.also_running(launch.worker("worker", workers)):
            # The clock starts at the first commit, which leaves out the workers' start-up.
            await wait_until("the workers", is_untouched, seconds=60, every_seconds=POLL_SECONDS)
            started = time.perf_counter()
            await database.wait_until_nothing_is_owed(flowrank.patience_seconds)
            seconds = time.perf_counter() - started
    return accepted, (await database.events_counted() - counted) / seconds
