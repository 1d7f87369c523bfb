"""Every player is in a league's group of 50. It takes a stream of scores, then rolls over."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

from benchmarks.bench import Bench, settle
from benchmarks.population import SHUFFLE, Event
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import MODE_ROW, SEASON, STEP_SECONDS, Scratch, scratch_modes

GROUP_SIZE, PROMOTED = 50, 10
LEAGUE = {"tiers": ["bronze", "silver"], "groupSize": GROUP_SIZE, "promote": PROMOTED}
REWARDS = [{"id": "podium", "scope": "league", "toRank": 3, "reward": {"gems": 50}}]
EVENTS_TARGET = 5_000
# The clock runs on through the drain, so a little more than that is offered.
OFFERED_A_SECOND, BATCH = 5_200, 200
SECONDS_TARGET = 60
ABOVE_THE_LOAD = 10**16

_IS_ROLLED_OVER = f"""(
    SELECT stage = 3 FROM boards_leagueseason JOIN boards_season ON id = season_id
    WHERE mode_id = {MODE_ROW} AND slug = '{SEASON}'
)"""
_MOVED = f"SELECT count(*) FROM boards_tiermove WHERE mode_id = {MODE_ROW}"


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank, size = bench.flowrank, bench.flowrank.population.size
    async with scratch_modes(flowrank) as scratch:
        schedules = [{"every": "manual", "league": LEAGUE, "rewards": REWARDS}]
        mode = await scratch.add_mode("league", schedules=schedules)
        dates = {"startsAt": datetime.now(UTC) - timedelta(days=1)}
        await scratch.manage("PUT", f"/{mode}/seasons/{SEASON}", dates)
        await flowrank.load(mode)
        await scratch.wait_until_full(mode)
        await settle(flowrank, outcome)
        rate, behind = await _stream(scratch, mode, bench.ingest_seconds)
        rolled, moved = await _roll_over(scratch, mode)
        await scratch.move(mode, "review")
        finalized = await scratch.move(mode, "finalized")
    outcome.figures += [
        Figure("events applied a second", rate, decimals=0, at_least=EVENTS_TARGET),
        Figure("last event to no backlog, s", behind, decimals=2),
        Figure("rollover, s", rolled, at_most=SECONDS_TARGET),
        Figure("finalize, s", finalized),
    ]
    outcome.notes.append(f"{size:,} players; each event improves one, in a scattered order")
    if moved != (expected := -(-size * PROMOTED // GROUP_SIZE)):
        outcome.faults.append(f"{moved:,} players were promoted, not {expected:,}")


async def _stream(scratch: Scratch, mode: str, seconds: int) -> tuple[float, float]:
    """Open loop. Gives the rate until all was applied, and how long that took after the last."""
    flowrank, size = scratch.flowrank, scratch.flowrank.population.size
    firsts = range(0, seconds * OFFERED_A_SECOND, BATCH)
    started = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for first in firsts:
            await asyncio.sleep(started + first / OFFERED_A_SECOND - time.perf_counter())
            events = (
                Event(n * SHUFFLE % size, ABOVE_THE_LOAD + n) for n in range(first, first + BATCH)
            )
            group.create_task(flowrank.store(flowrank.batch(events, mode)))
    sent = time.perf_counter()
    await scratch.database.wait_until_nothing_is_owed(STEP_SECONDS)
    ended = time.perf_counter()
    return len(firsts) * BATCH / (ended - started), ended - sent


async def _roll_over(scratch: Scratch, mode: str) -> tuple[float, int]:
    started = time.perf_counter()
    await scratch.move(mode, "closed")
    await scratch.database.wait_for("the rollover", _IS_ROLLED_OVER, mode, seconds=STEP_SECONDS)
    seconds = time.perf_counter() - started
    return seconds, (await scratch.database.row(_MOVED, mode))[0]
