"""What ranking teams costs: the same batches to a mode without them, and to one of each kind."""

import random
from collections import Counter, defaultdict

from benchmarks import moderating
from benchmarks.bench import Bench, settle
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import ALL_TIME, scratch_modes

TEAM_SIZE = 50
BEST = 5
# The work is a fixed amount: this many events for each of the run's seconds.
EVENTS_A_SECOND = 10_000
KINDS: dict[str, dict[str, int] | None] = {"none": None, "all": {}, "best": {"best": BEST}}

Result = tuple[int, int]  # A player and a score.


async def run(bench: Bench, outcome: Outcome) -> None:
    chance, count = random.Random(bench.seed), EVENTS_A_SECOND * bench.seconds
    # About three events a player, so that rosters fill and then change.
    size = min(bench.flowrank.population.size, count // 3)
    results = [(chance.randrange(size), chance.randrange(1, 1000)) for _ in range(count)]
    async with scratch_modes(bench.flowrank) as scratch:
        for kind, teams in KINDS.items():
            mode = await scratch.add_mode(
                f"teams-{kind}", policy="cumulative", schedules=ALL_TIME, teams=teams
            )
            await settle(bench.flowrank, outcome)
            rate = await _send(bench, mode, results)
            outcome.figures.append(Figure(f"{kind}: events/s", rate, decimals=0))
            if teams is not None:
                await _check_leader(bench, mode, _leading_score(results, teams.get("best")))
    outcome.notes.append(f"{count:,} events, from {size:,} players in teams of {TEAM_SIZE}")


async def _send(bench: Bench, mode: str, results: list[Result]) -> float:
    events = (
        moderating.event(mode, player, score, teamId=f"t{player // TEAM_SIZE}")
        for player, score in results
    )
    return len(results) / await moderating.timed_load(bench.flowrank, mode, events)


def _leading_score(results: list[Result], best: int | None) -> int:
    rosters: dict[int, Counter[int]] = defaultdict(Counter)
    for player, score in results:
        rosters[player // TEAM_SIZE][player] += score
    return max(sum(score for _, score in each.most_common(best)) for each in rosters.values())


async def _check_leader(bench: Bench, mode: str, score: int) -> None:
    await moderating.watch(
        bench.flowrank,
        f"{mode}:all-time:teams",
        "/top?limit=1",
        lambda top: [each["score"] for each in top["entries"]] == [score],
        seconds=10,
    )
