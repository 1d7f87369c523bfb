"""One player with very many modes or events, while other players' scores go on arriving."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from secrets import token_hex

from benchmarks import footprint, moderating
from benchmarks.bench import Bench
from benchmarks.database import Database
from benchmarks.flowrank import FlowRank, for_each
from benchmarks.moderating import GIVE_UP_SECONDS, REASON, decide_in_bulk, event
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios import idle
from benchmarks.scratch import ALL_TIME, Scratch, scratch_modes
from benchmarks.stream import Stream

MODES = 2_000
EVENTS = 100_000
BULK_EVENTS = (6_000, 60_000)
METADATA = {"replay": "x" * 2_000}
OTHERS_EVENTS_A_SECOND = 100
RENAME_TARGET_SECONDS = 3
GROWTH_TARGET_MIB = 32
BULK_RATIO_TARGET = 13


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0


async def run_modes(bench: Bench, outcome: Outcome) -> None:
    async with scratch_modes(bench.flowrank) as scratch:
        flowrank, modes = bench.flowrank, list[str]()

        async def add(number: int) -> None:
            name = f"level-{number}"
            modes.append(await scratch.add_mode(name, schedules=ALL_TIME, countryBoards=True))

        progress(f"Making {MODES:,} modes")
        await for_each(range(MODES), add)
        players = {count: _new_player() for count in (MODES // 10, MODES)}
        for count, player in players.items():
            scores = (event(mode, 0, 1, playerId=player) for mode in modes[:count])
            await moderating.load(flowrank, modes[0], scores)
        await scratch.database.wait_until_nothing_is_owed(GIVE_UP_SECONDS)
        stream = await _others(scratch, outcome)
        async with stream.flowing():
            for count, player in players.items():
                await _change_player(scratch, player, count, outcome)
        stream.report()


async def _change_player(scratch: Scratch, player: str, modes: int, outcome: Outcome) -> None:
    path, subject = f"/players/{player}", {"playerId": player, "reason": REASON}
    for name, method, where, body in [
        ("rename", "PUT", path, {"name": "Renamed"}),
        ("first country", "PUT", path, {"country": "DE"}),
        ("preview a ban", "POST", "/decisions?dryRun=true", {"action": "ban", **subject}),
        ("ban", "POST", "/decisions", {"action": "ban", **subject}),
        ("unban", "POST", "/decisions", {"action": "unban", **subject}),
        ("erase", "DELETE", path, None),
    ]:
        async with _measured(scratch.flowrank) as cost:
            await scratch.flowrank.manage(method, where, body)
            await _until_shown(scratch.database)
        target = RENAME_TARGET_SECONDS if name == "rename" else None
        outcome.figures += [
            Figure(f"{name}, {modes:,} modes: s", cost.seconds, decimals=2, at_most=target),
            Figure(f"{name}, {modes:,} modes: CPU s", cost.cpu_seconds, decimals=2),
        ]


async def _until_shown(database: Database) -> None:
    """Until the stream's own work, which is never older than this wait, is all that is owed."""
    (began,) = await database.row("SELECT now()")
    is_shown = """
        NOT EXISTS (SELECT FROM boards_playerchange WHERE due_at < %s)
        AND NOT EXISTS (SELECT FROM scoring_inboxitem WHERE event_ids IS NULL AND due_at < %s)
        AND NOT EXISTS (SELECT FROM scoring_outboxrecord WHERE NOT projected AND due_at < %s)
        AND NOT EXISTS (SELECT FROM moderation_erasure)
    """
    await database.wait_for(
        "the change", is_shown, began, began, began, seconds=GIVE_UP_SECONDS, every_seconds=0.05
    )


async def run_events(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("metadata", schedules=ALL_TIME)
        fields = {"playerId": _new_player(), "metadata": METADATA}
        events = [event(mode, 0, score, **fields) for score in range(EVENTS)]
        for batch in moderating.batches(flowrank, events, 250):
            await flowrank.store(batch)
        await moderating.drain(flowrank, mode)
        asked = {"action": "invalidate", "eventId": events[-1]["eventId"], "reason": REASON}
        async with (
            footprint.watched(flowrank.stack.family("web")) as memory,
            _measured(flowrank) as cost,
        ):
            await flowrank.manage("POST", "/decisions", asked)
    name = f"invalidate 1 of {EVENTS:,}:"
    outcome.figures += [
        Figure(f"{name} s", cost.seconds, decimals=2),
        Figure(f"{name} web's growth, MiB", memory.growth_mib, at_most=GROWTH_TARGET_MIB),
    ]


async def run_bulk(bench: Bench, outcome: Outcome) -> None:
    flowrank, cpu_seconds = bench.flowrank, dict[tuple[str, int], float]()
    async with scratch_modes(flowrank) as scratch:
        for count in BULK_EVENTS:
            mode = await scratch.add_mode(f"bulk-{count}", policy="cumulative", schedules=ALL_TIME)
            fields = {"playerId": _new_player(), "producerId": "rogue"}
            sent = (event(mode, 0, 1, **fields) for _ in range(count))
            await moderating.load(flowrank, mode, sent)
            now = datetime.now(UTC)
            span = {"producerId": "rogue", "since": now - timedelta(days=1), "until": now}
            async with _measured(flowrank) as cost:
                bulk = await decide_in_bulk(flowrank, "", action="invalidate", modeId=mode, **span)
            async with _measured(flowrank) as undoing:
                undone = await decide_in_bulk(flowrank, f"/{bulk['bulkId']}/undo")
            if {bulk["decided"], undone["decided"]} != {count}:
                outcome.faults.append(f"Not all of {count:,} events were decided and undone")
            cpu_seconds["invalidate", count] = cost.cpu_seconds
            cpu_seconds["undo", count] = undoing.cpu_seconds
    for name in ("invalidate", "undo"):
        few, many = (cpu_seconds[name, count] for count in BULK_EVENTS)
        outcome.figures += [
            Figure(f"{name} {BULK_EVENTS[0]:,}: CPU s", few, decimals=2),
            Figure(f"{name} {BULK_EVENTS[1]:,}: CPU s", many, decimals=2),
            Figure(f"{name}: times as much", many / few, at_most=BULK_RATIO_TARGET),
        ]


async def _others(scratch: Scratch, outcome: Outcome) -> Stream:
    mode = await scratch.add_mode("others", schedules=ALL_TIME)
    stream = Stream(scratch.flowrank, [mode], OTHERS_EVENTS_A_SECOND, outcome)
    await stream.warm_up()
    return stream


@asynccontextmanager
async def _measured(flowrank: FlowRank) -> AsyncIterator[Cost]:
    """The CPU time is that of the whole install, PostgreSQL and Redis included."""
    cost, began, before = Cost(), time.perf_counter(), sum(idle.cpu_seconds(flowrank))
    yield cost
    cost.seconds = time.perf_counter() - began
    cost.cpu_seconds = sum(idle.cpu_seconds(flowrank)) - before


def _new_player() -> str:
    """Nobody on the main board, whom a ban or an erasure would take off it."""
    return f"busy-{token_hex(4)}"
