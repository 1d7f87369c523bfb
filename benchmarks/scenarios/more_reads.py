"""The other reads, flat out, each beside `around`: on the main board, and on one where all tie."""

import asyncio
import random
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from benchmarks import wrk
from benchmarks.bench import Bench, settle
from benchmarks.flowrank import GAME, MODE, FlowRank
from benchmarks.population import Event
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import ALL_TIME, scratch_modes
from benchmarks.service import RADIUS

SHARE_OF_AROUND_TARGET = 0.5
TIED_SCORE = 1
MOVES_A_SECOND = 5
CHECKS = 20
# More than the distribution's cache holds.
REQUESTS = 20_000

_rising = count(TIED_SCORE + 1)


class Kind(NamedTuple):
    request: Callable[[int], bytes]  # For a viewer.
    is_right: Callable[[Any], bool]
    has_target: bool = True


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    await _measure_all(bench, MODE, "", outcome)
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("tied", schedules=ALL_TIME)
        await flowrank.load(mode, lambda _: TIED_SCORE)
        await scratch.wait_until_full(mode)
        await _measure_all(bench, mode, "all tied: ", outcome)
    outcome.notes.append(f"{MOVES_A_SECOND} new versions a second meanwhile")


async def _measure_all(bench: Bench, mode: str, label: str, outcome: Outcome) -> None:
    flowrank, rates = bench.flowrank, {}
    viewers = flowrank.population.viewers
    tokens = {viewer: await flowrank.token_for(viewer) for viewer in viewers}
    await settle(flowrank, outcome)
    for name, kind in _kinds(flowrank, mode, tokens, random.Random(bench.seed)).items():
        requests = [kind.request(viewers[number % len(viewers)]) for number in range(REQUESTS)]
        for request in requests[:CHECKS]:
            answer = await flowrank.client.send(request)
            if not (answer.ok and kind.is_right(answer.json())):
                outcome.faults.append(f"{label}{name}: {answer}")
                break
        with wrk.prepared(requests) as file:
            await wrk.replay(flowrank.client.address, file, 1)
            totals, _ = await asyncio.gather(
                wrk.replay(flowrank.client.address, file, bench.seconds),
                _keep_moving(flowrank, mode, bench.seconds),
            )
        outcome.faults += [f"{label}{name}: {found}" for found in totals.faults()]
        rates[name] = totals.succeeded / totals.seconds
        outcome.figures.append(Figure(f"{label}{name}, requests/s", rates[name], decimals=0))
        if kind.has_target:
            share, target = rates[name] / rates["around"], SHARE_OF_AROUND_TARGET
            outcome.figures.append(
                Figure(f"{label}{name}, share of around", share, decimals=2, at_least=target)
            )


def _kinds(
    flowrank: FlowRank, mode: str, tokens: dict[int, str], chance: random.Random
) -> dict[str, Kind]:
    population = flowrank.population
    size, id_of = population.size, population.id_of

    def read(suffix: Callable[[], str]) -> Callable[[int], bytes]:
        return lambda viewer: flowrank.read(viewer, suffix(), mode)

    def players(how_many: int, *, has_target: bool) -> Kind:
        def suffix() -> str:
            return "/players?ids=" + "&ids=".join(map(id_of, chance.sample(range(size), how_many)))

        return Kind(read(suffix), lambda body: len(body["entries"]) == how_many, has_target)

    def any_score() -> int:
        return population.loaded_score(chance.randrange(size)) if mode == MODE else TIED_SCORE

    def any_percentiles() -> str:
        return "&".join(f"percentiles={each}" for each in chance.sample(range(101), 9))

    def counts_all(body: Any) -> bool:
        return bool(sum(bar["count"] for bar in body["histogram"]) == size)

    def standings(viewer: int) -> bytes:
        path = f"/v1/games/{GAME}/players/{id_of(viewer)}/standings?modeId={mode}"
        return flowrank.client.render("GET", path, tokens[viewer])

    return {
        "around": Kind(
            read(lambda: f"/around/{id_of(chance.randrange(size))}?radius={RADIUS}"),
            lambda body: len(body["entries"]) > RADIUS,
            has_target=False,
        ),
        "11 players": players(2 * RADIUS + 1, has_target=True),
        "100 players": players(100, has_target=False),
        "rank-for": Kind(
            read(lambda: f"/rank-for?score={any_score()}"),
            lambda body: 1 < body["rank"] <= size + 1,
        ),
        "distribution": Kind(read(lambda: "/distribution"), counts_all),
        "uncached distribution": Kind(
            read(lambda: f"/distribution?{any_percentiles()}"), counts_all, has_target=False
        ),
        "standings": Kind(standings, lambda body: body["standings"][0]["playerCount"] == size),
    }


async def _keep_moving(flowrank: FlowRank, mode: str, seconds: int) -> None:
    """On the tied board, one player alone improves."""
    for _ in range(seconds * MOVES_A_SECOND):
        moved = flowrank.traffic.probe() if mode == MODE else Event(0, next(_rising))
        await asyncio.gather(
            flowrank.store(flowrank.batch([moved], mode)), asyncio.sleep(1 / MOVES_A_SECOND)
        )
