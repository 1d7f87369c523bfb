"""Many daily modes reach their midnight at one instant, and pay out with no waiting windows."""

import asyncio
import time
from datetime import UTC, datetime

from benchmarks.bench import Bench, settle
from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import GAME, for_each
from benchmarks.population import Event
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scratch import PREFIX, STEP_SECONDS, TIERS, Scratch, scratch_modes
from benchmarks.stream import Stream
from benchmarks.waiting import wait_until

SECONDS_TARGET = 60
PLAYERS_A_MODE = 5
EVENTS_A_SECOND = 100
# The instant is fixed before the first mode is made, so it must leave time to make them all.
LEAD_SECONDS, LEAD_SECONDS_A_MODE = 5, 0.06
POLL_SECONDS = 0.2
NO_WINDOWS = {"lateWindowSeconds": 0, "reviewWindowSeconds": 0, "archiveAfterSeconds": 0}

# The API's states follow the clock, so only these rows show that the work has been done.
_SEASONS = """
    FROM boards_season AS season
    JOIN boards_mode AS mode ON mode.id = season.mode_id AND starts_with(mode.slug, %s)
    JOIN boards_game AS game ON game.id = mode.game_id AND game.slug = %s,
    LATERAL (SELECT season.starts_at < %s AS is_old) AS age
"""
_PROGRESS = f"""
    SELECT count(*) FILTER (WHERE is_old AND state NOT IN ('scheduled', 'open')),
           count(*) FILTER (WHERE NOT is_old AND state = 'open'),
           count(*) FILTER (WHERE is_old AND state = 'archived' AND next_step_at IS NULL)
    {_SEASONS}
"""
_SEEDED = f"""
    SELECT count(*) {_SEASONS} WHERE is_old AND state = 'open'
    AND EXISTS (SELECT FROM boards_board WHERE season_id = season.id AND player_count = %s)
"""
_PAID = f"""
    SELECT count(*) {_SEASONS} WHERE is_old AND EXISTS (
        SELECT FROM boards_revision AS revision JOIN boards_finalaward ON revision_id = revision.id
        WHERE season_id = season.id AND last_place = %s
    )
"""


async def run(bench: Bench, outcome: Outcome) -> None:
    async with scratch_modes(bench.flowrank) as scratch:
        await settle(bench.flowrank, outcome)
        instant = round(time.time() + LEAD_SECONDS + LEAD_SECONDS_A_MODE * bench.modes)
        midnight = datetime.fromtimestamp(instant, UTC)
        modes = await _set_up(scratch, bench.modes, midnight)
        if (spare_seconds := instant - time.time()) < 1:
            raise BenchmarkError("The modes were not ready by their midnight. Is the machine busy?")
        progress(f"Waiting {spare_seconds:.0f} s for their midnight")
        # Just past it, since a score sent at the very end of a day would be refused as late.
        await asyncio.sleep(spare_seconds + 0.01)
        stream = Stream(bench.flowrank, modes, EVENTS_A_SECOND, outcome)
        async with stream.flowing():
            rolled, archived = await _seconds_taken(scratch, len(modes), midnight)
        outcome.figures += [
            Figure("all closed and opened, s", rolled, at_most=SECONDS_TARGET),
            Figure("all archived, s", archived),
        ]
        stream.report()
        outcome.notes.append(f"{len(modes):,} modes of {PLAYERS_A_MODE} players each")
        (paid,) = await scratch.database.row(_PAID, PREFIX, GAME, midnight, PLAYERS_A_MODE)
        if paid != len(modes):
            outcome.faults.append(f"only {paid:,} seasons rewarded all of their players")


async def _set_up(scratch: Scratch, count: int, midnight: datetime) -> list[str]:
    flowrank, modes = scratch.flowrank, []
    schedules = [{"every": "day", "anchor": midnight, "rewards": TIERS}]
    events = [Event(player, player) for player in range(PLAYERS_A_MODE)]

    async def add(number: int) -> None:
        mode = await scratch.add_mode(f"daily-{number}", schedules=schedules, **NO_WINDOWS)
        modes.append(mode)
        (await flowrank.client.send(flowrank.batch(events, mode))).json()

    async def obstacle() -> str | None:
        (ready,) = await scratch.database.row(_SEEDED, PREFIX, GAME, midnight, PLAYERS_A_MODE)
        if ready == count or datetime.now(UTC) >= midnight:
            return None
        return f"{ready:,} are ready"

    progress(f"Making {count:,} modes")
    await for_each(range(count), add)
    await wait_until("the modes to open and fill", obstacle, seconds=STEP_SECONDS)
    return modes


async def _seconds_taken(scratch: Scratch, count: int, midnight: datetime) -> tuple[float, float]:
    rolled: list[float] = []

    async def obstacle() -> str | None:
        closed, opened, archived = await scratch.database.row(_PROGRESS, PREFIX, GAME, midnight)
        if closed == opened == count:
            rolled.append(time.time() - midnight.timestamp())
        if rolled and archived == count:
            return None
        return f"{closed:,} closed, {opened:,} opened and {archived:,} archived"

    await wait_until("the rollover", obstacle, seconds=STEP_SECONDS, every_seconds=POLL_SECONDS)
    return rolled[0], time.time() - midnight.timestamp()
