"""The long jobs on the main board itself, for sizes at which a second board would not fit."""

import random
import time
from itertools import islice

import psutil

from benchmarks.answers import fault
from benchmarks.bench import Bench, settle
from benchmarks.database import connected
from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import GAME, MODE
from benchmarks.report import Figure, Outcome
from benchmarks.scenarios import finalize, reads, rebuild
from benchmarks.scenarios.sustained import Flow
from benchmarks.scratch import SEASON, Scratch
from benchmarks.waiting import wait_until

CHECKS_OF_A_KIND = 200
SPARE_BYTES = 2**29


async def run_rebuild(bench: Bench, outcome: Outcome) -> None:
    flowrank, stack = bench.flowrank, bench.flowrank.stack
    await settle(flowrank, outcome)
    steady_bytes = int(stack.redis_info()["used_memory"])
    if (available := psutil.virtual_memory().available) < steady_bytes + SPARE_BYTES:
        raise BenchmarkError(
            f"A second index needs {steady_bytes / 1e9:.1f} GB; {available / 1e9:.1f} GB are free."
        )
    flow = Flow(flowrank, outcome)
    async with flow.flowing(rebuild.EVENTS_A_SECOND):
        started = time.perf_counter()
        command_mib = await stack.watched_command("rebuild", f"{GAME}:{MODE}")
        seconds = time.perf_counter() - started
    peak_bytes = int(stack.redis_info()["used_memory_peak"])
    at_most = rebuild.SECONDS_TARGET * flowrank.population.millions
    outcome.figures += [
        Figure("rebuild, s", seconds, at_most=at_most),
        Figure("the command's peak, MiB", command_mib, at_most=rebuild.PEAK_TARGET_MIB),
        Figure("Redis's peak, GB", peak_bytes / 1e9, decimals=2),
        Figure("Redis's peak, bytes an entry", peak_bytes / flowrank.population.size),
    ]
    flow.report()
    await _check_reads(bench, MODE, outcome)

    async def obstacle() -> str | None:
        return None if stack.redis_info()["lazyfree_pending_objects"] == "0" else "it is not"

    await wait_until("the old index to be freed", obstacle, seconds=flowrank.patience_seconds)


async def run_finalize(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    await settle(flowrank, outcome)
    async with connected(flowrank.stack) as database:
        scratch = Scratch(flowrank, database)
        if (await scratch.manage("GET", f"/{MODE}"))["schedules"][0]["every"] != "manual":
            raise BenchmarkError("This board has no season to end. Load one with --load sql.")
        await finalize.close_and_follow(scratch, MODE)
        await finalize.finalize_and_archive(scratch, MODE, outcome)
        await finalize.check_payout(scratch, MODE, outcome)
    await _check_reads(bench, f"{MODE}:{SEASON}", outcome)


async def _check_reads(bench: Bench, board: str, outcome: Outcome) -> None:
    flowrank, chance = bench.flowrank, random.Random(bench.seed)
    main, meant = (f"/{GAME}:{each}/".encode() for each in (MODE, board))
    for kind in (
        reads.top(100, flowrank, chance),
        reads.rank(flowrank, chance),
        reads.around(flowrank, chance),
    ):
        for read in islice(kind, CHECKS_OF_A_KIND):
            answer = await flowrank.client.send(read.request.replace(main, meant, 1))
            if found := fault(flowrank, read, answer):
                outcome.faults.append(found)
                break
