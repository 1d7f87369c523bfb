"""A full season goes from review to the archive, while the next one takes scores."""

import math
import time

from benchmarks import footprint
from benchmarks.bench import Bench, settle
from benchmarks.report import Figure, Outcome
from benchmarks.scenarios import archive, disk
from benchmarks.scratch import ELITE_PERCENT, MODE_ROW, SEASON, Scratch, scratch_modes
from benchmarks.stream import Stream

SECONDS_TARGET = 20
# Under what a few dozen bytes a player would take at a million players.
GROWTH_TARGET_MIB = 32
EVENTS_A_SECOND = 1_000


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_full_season("finalize")
        await close_and_follow(scratch, mode)
        await settle(flowrank, outcome)
        await finalize_and_archive(scratch, mode, outcome)
        await check_payout(scratch, mode, outcome)
        await archive.measure(bench, f"{mode}:{SEASON}", outcome)


async def close_and_follow(scratch: Scratch, mode: str) -> None:
    await scratch.move(mode, "closed")
    closed = await scratch.manage("GET", f"/{mode}/seasons/{SEASON}")
    await scratch.manage("PUT", f"/{mode}/seasons/next", {"startsAt": closed["endsAt"]})


async def finalize_and_archive(scratch: Scratch, mode: str, outcome: Outcome) -> None:
    stack = scratch.flowrank.stack
    (uid,) = await scratch.database.row(f"SELECT uid FROM boards_mode WHERE id = {MODE_ROW}", mode)
    season_keys = f"*{uid}:{SEASON}:*"
    keys_before, mib_before = stack.count_redis_keys(season_keys), _redis_mib(scratch)
    if not keys_before:
        outcome.faults.append(f"no Redis key matched {season_keys} while the season was live")
    stream = Stream(scratch.flowrank, [mode], EVENTS_A_SECOND, outcome)
    await stream.warm_up()
    size = scratch.flowrank.population.size
    async with (
        stream.flowing(),
        footprint.watched(stack.family("background")) as workers,
        disk.measuring_archive(scratch, mode, size, outcome),
    ):
        finalizing = await scratch.move(mode, "review") + await scratch.move(mode, "finalized")
        archiving = await scratch.move(mode, "archived")
        archived_at = time.perf_counter()
    deleting = time.perf_counter() - archived_at
    at_most = SECONDS_TARGET * scratch.flowrank.population.millions
    outcome.figures += [
        Figure("review to finalized, s", finalizing, decimals=2),
        Figure("review to archived, s", finalizing + archiving, decimals=2, at_most=at_most),
        Figure("finalizing, s a million", finalizing / size * 1e6, decimals=1),
        Figure("deleting its standings, s", deleting, decimals=1),
        Figure("workers' growth, MiB", workers.growth_mib, at_most=GROWTH_TARGET_MIB),
        Figure("Redis keys left", stack.count_redis_keys(season_keys), decimals=0, at_most=0),
    ]
    stream.report()
    outcome.notes.append(
        f"the season had {keys_before:,} Redis keys; all of Redis, with the new season, went from "
        f"{mib_before:,.1f} to {_redis_mib(scratch):,.1f} MiB"
    )


async def check_payout(scratch: Scratch, mode: str, outcome: Outcome) -> None:
    payout = await scratch.manage("GET", f"/{mode}/seasons/{SEASON}/rewards?limit=1")
    owed = math.ceil(scratch.flowrank.population.size * ELITE_PERCENT / 100)
    if payout["grantCount"] != owed:
        outcome.faults.append(f"{payout['grantCount']:,} rewards were granted, not {owed:,}")


def _redis_mib(scratch: Scratch) -> float:
    return int(scratch.flowrank.stack.redis_info()["used_memory"]) / footprint.MIB
