"""All that one producer sent is invalidated, while the same mode takes a steady stream."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks import moderating
from benchmarks.bench import Bench, settle
from benchmarks.flowrank import FlowRank
from benchmarks.moderating import GIVE_UP_SECONDS, event
from benchmarks.population import PROBE_PLAYERS
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import ALL_TIME, scratch_modes
from benchmarks.stream import Stream

SECONDS_TARGET = 30
EVENTS_A_SECOND = 1_000
EVENTS_A_PLAYER = 4
PRODUCER = "rogue"
# Above any score of the stream's, so the board is clean exactly when its leader is below it.
CHEATED_SCORE = 10**12


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    count = moderating.event_count(flowrank)
    players = range(PROBE_PLAYERS, PROBE_PLAYERS + count // EVENTS_A_PLAYER)
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("bulk", schedules=ALL_TIME)
        await moderating.load(flowrank, mode, (event(mode, player, 1) for player in players))
        cheated = (
            event(mode, players[n % len(players)], CHEATED_SCORE + n, producerId=PRODUCER)
            for n in range(count)
        )
        await moderating.load(flowrank, mode, cheated)
        await settle(flowrank, outcome)
        stream = Stream(flowrank, [mode], EVENTS_A_SECOND, outcome)
        await stream.warm_up()
        async with stream.flowing():
            started = time.perf_counter()
            decided = await _invalidate(flowrank, mode)
            seconds = time.perf_counter() - started
    if decided != count:
        outcome.faults.append(f"{decided:,} events were invalidated, not {count:,}")
    outcome.figures.append(
        Figure("POST to a clean board, s", seconds, decimals=2, at_most=SECONDS_TARGET)
    )
    outcome.notes.append(f"{count:,} events of {len(players):,} players, who each keep a score")
    stream.report()


async def _invalidate(flowrank: FlowRank, mode: str) -> int:
    now = datetime.now(UTC)
    sent = {"producerId": PRODUCER, "modeId": mode, "since": now - timedelta(days=1), "until": now}
    bulk = await moderating.decide_in_bulk(flowrank, "", action="invalidate", **sent)

    def is_clean(top: Any) -> bool:
        return bool(top["entries"][0]["score"] < CHEATED_SCORE)

    await moderating.watch(flowrank, mode, "/top?limit=1", is_clean, seconds=GIVE_UP_SECONDS)
    return int(bulk["decided"])
