"""Reads of a sharded board while it takes scores, and a change of its shard count."""

import asyncio
import gc
import random
import time
from collections.abc import Callable

from benchmarks.bench import Bench, settle
from benchmarks.flowrank import GAME, FlowRank
from benchmarks.population import player_id
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.scenarios.ingest import ms_since, spread
from benchmarks.scratch import ALL_TIME, MODE_ROW, STEP_SECONDS, Scratch, scratch_modes
from benchmarks.stream import Stream
from benchmarks.waiting import wait_until

SHARDS, SHARDS_AFTER = 8, 4
EVENTS_A_SECOND = 3_000
READS_A_SECOND = 300
RANK_P99_TARGET_MS = 15

# By name, the end of the URL for a player's number.
READS: dict[str, Callable[[int], str]] = {
    "exact rank": lambda player: f"/players/{player_id(player)}/rank",
    "approximate rank": lambda player: f"/players/{player_id(player)}/rank?accuracy=approximate",
    "around": lambda player: f"/around/{player_id(player)}?radius=5",
    "deep page": lambda player: f"/top?limit=10&fromRank={player + 1}",
}

_LAYOUTS = f"""
    SELECT layouts FROM boards_board JOIN boards_season AS season ON season.id = season_id
    WHERE mode_id = {MODE_ROW}
"""


class _Reader:
    def __init__(self, flowrank: FlowRank, mode: str, seed: int, outcome: Outcome) -> None:
        self._flowrank = flowrank
        self._mode = mode
        self._chance = random.Random(seed)
        self._outcome = outcome

    async def latencies(self, kind: str, seconds: int) -> list[float]:
        """Open loop, so each runs from when its request was due."""
        flowrank, population = self._flowrank, self._flowrank.population
        requests = [
            flowrank.read(viewer, READS[kind](self._chance.randrange(population.size)), self._mode)
            for viewer in self._chance.choices(population.viewers, k=READS_A_SECOND * seconds)
        ]
        latencies = []

        async def send(request: bytes, due: float) -> None:
            answer = await flowrank.client.send(request)
            latencies.append(ms_since(due))
            body = answer.json() if answer.ok else {}
            is_whole = body.get("playerCount") == population.size
            if not (is_whole and (body.get("entry") or body.get("entries"))):
                self._outcome.faults.append(f"{kind}: {answer}")

        await spread(requests, len(requests) / seconds, send)
        return latencies


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("shards", shards=SHARDS, schedules=ALL_TIME)
        await flowrank.load(mode)
        await scratch.wait_until_full(mode)
        await _await_shards(scratch, mode, SHARDS)
        reader = _Reader(flowrank, mode, bench.seed, outcome)
        stream = Stream(flowrank, [mode], EVENTS_A_SECOND, outcome, is_loaded=True)
        await asyncio.gather(stream.warm_up(), reader.latencies("exact rank", 1))
        await settle(flowrank, outcome)
        gc.freeze()  # A collection here would show as the server's latency.
        async with stream.flowing():
            for kind in READS:
                latencies = await reader.latencies(kind, bench.seconds)
                target = RANK_P99_TARGET_MS if kind == "exact rank" else None
                outcome.figures += [
                    Figure(f"{kind} p50 ms", percentile(latencies, 50)),
                    Figure(f"{kind} p99 ms", percentile(latencies, 99), at_most=target),
                ]
        stream.report()
        async with stream.flowing():
            changing = asyncio.create_task(_change_count(scratch, mode))
            latencies = []
            while not changing.done():
                latencies += await reader.latencies("exact rank", 1)
            outcome.figures += [
                Figure(f"change to {SHARDS_AFTER} shards, s", await changing),
                Figure("exact rank meanwhile p99 ms", percentile(latencies, 99)),
            ]
        await flowrank.stack.watched_command("verify", f"{GAME}:{mode}")  # It fails on drift.
    outcome.notes.append(f"{SHARDS} shards; {READS_A_SECOND} reads a second")


async def _change_count(scratch: Scratch, mode: str) -> float:
    started = time.perf_counter()
    await scratch.manage("PUT", f"/{mode}", {"shards": SHARDS_AFTER})
    await _await_shards(scratch, mode, SHARDS_AFTER)
    return time.perf_counter() - started


async def _await_shards(scratch: Scratch, mode: str, count: int) -> None:
    async def obstacle() -> str | None:
        (layouts,) = await scratch.database.row(_LAYOUTS, mode)
        is_done = len(layouts) == 1 and layouts[0].endswith(f"x{count}")
        return None if is_done else f"its layouts are {layouts}"

    await wait_until(f"{count} shards", obstacle, seconds=STEP_SECONDS, every_seconds=0.1)
