"""One decision at a time, from its POST until a player's read shows the new score."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks import moderating
from benchmarks.bench import Bench, settle
from benchmarks.flowrank import FlowRank
from benchmarks.moderating import REASON, EventBody, event
from benchmarks.population import player_id
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.scratch import ALL_TIME, scratch_modes

TARGET_MS = 1_000
ROUNDS = 5
ORDINARY_EVENTS = 10
ORDINARY_PLAYER, BUSY_PLAYER = 1, 2
POLICIES: dict[str, Callable[[Iterable[int]], int]] = {"highest": max, "cumulative": sum}


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    many = moderating.event_count(flowrank)
    bystanders = range(BUSY_PLAYER + 1, many // 10)
    async with scratch_modes(flowrank) as scratch:
        for policy in POLICIES:
            mode = await scratch.add_mode(policy, policy=policy, schedules=ALL_TIME)
            await moderating.load(flowrank, mode, (event(mode, each, each) for each in bystanders))
            for player, count in ((ORDINARY_PLAYER, ORDINARY_EVENTS), (BUSY_PLAYER, many)):
                events = [event(mode, player, score) for score in range(1, count + 1)]
                await moderating.load(flowrank, mode, events)
                await settle(flowrank, outcome)
                ms = await _decide_and_undo(flowrank, mode, policy, player, events)
                name = f"{policy}, {count:,} events:"
                outcome.figures += [
                    Figure(f"{name} p50 ms", percentile(ms, 50)),
                    Figure(f"{name} worst ms", max(ms), at_most=TARGET_MS),
                ]
    outcome.notes.append(
        f"each is {ROUNDS} invalidations of the player's best event and their undos, on a board "
        f"of {bystanders.stop:,} players, polled every {moderating.POLL_SECONDS * 1000:g} ms"
    )


async def _decide_and_undo(
    flowrank: FlowRank, mode: str, policy: str, player: int, events: list[EventBody]
) -> list[float]:
    scores, reduce = range(1, len(events) + 1), POLICIES[policy]
    timings = []

    async def timed(path: str, body: EventBody, score: int) -> Any:
        def shows(answer: Any) -> bool:
            return bool(answer["entry"] and answer["entry"]["score"] == score)

        started = time.perf_counter()
        decided = await flowrank.manage("POST", path, body | {"reason": REASON})
        read = f"/players/{player_id(player)}/rank"
        await moderating.watch(flowrank, mode, read, shows, seconds=30)
        timings.append((time.perf_counter() - started) * 1000)
        return decided

    with_best, without_best = reduce(scores), reduce(scores[:-1])
    for _ in range(ROUNDS):
        asked = {"action": "invalidate", "eventId": events[-1]["eventId"]}
        decided = await timed("/decisions", asked, without_best)
        await timed(f"/decisions/{decided['decisionId']}/undo", {}, with_best)
    return timings
