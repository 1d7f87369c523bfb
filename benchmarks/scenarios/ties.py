"""Reads of shared ranks, where all tie and where few do, beside `around` with ordinal ranks."""

import random
from collections.abc import Callable, Iterator
from itertools import cycle, islice

from benchmarks import wrk
from benchmarks.bench import Bench, settle
from benchmarks.flowrank import FlowRank
from benchmarks.population import player_id
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import ALL_TIME, Scratch, scratch_modes
from benchmarks.service import RADIUS

TIE_EVERY = 100
CHECKS = 100
LEAST_SHARE = 0.5

# By name, the end of the URL for a player's number.
READS: dict[str, Callable[[int], str]] = {
    "around": lambda player: f"/around/{player_id(player)}?radius={RADIUS}",
    "rank": lambda player: f"/players/{player_id(player)}/rank",
    "deep page": lambda player: f"/top?limit=10&fromPlace={player + 1}",
}
# By who ties, the competition rank of each place. A score is the negative of that.
BOARDS: dict[str, Callable[[int], int]] = {
    "none": lambda place: place,
    "few": lambda place: place - (place % TIE_EVERY == 0),
    "all": lambda _: 1,
}


async def run(bench: Bench, outcome: Outcome) -> None:
    async with scratch_modes(bench.flowrank) as scratch:
        mode = await _load(scratch, "ordinal", "none")
        plain = await _rate(bench, outcome, mode, "around", is_dense=False)
        outcome.figures.append(Figure("ordinal around, requests/s", plain))
        for ranking in ("competition", "dense"):
            for tied in ("all", "few"):
                await scratch.clear()
                mode = await _load(scratch, ranking, tied)
                for kind in READS:
                    rate = await _rate(bench, outcome, mode, kind, is_dense=ranking == "dense")
                    name = f"{ranking} {kind}, {tied} tie, requests/s"
                    outcome.figures.append(Figure(name, rate, at_least=plain * LEAST_SHARE))
    outcome.notes.append(f"few: one player in {TIE_EVERY} ties with the one ahead")


async def _load(scratch: Scratch, ranking: str, tied: str) -> str:
    flowrank, population = scratch.flowrank, scratch.flowrank.population
    mode = await scratch.add_mode(f"{ranking}-{tied}", ranking=ranking, schedules=ALL_TIME)
    await flowrank.load(mode, lambda player: -BOARDS[tied](population.loaded_rank(player)))
    await scratch.wait_until_full(mode)
    return mode


async def _rate(bench: Bench, outcome: Outcome, mode: str, kind: str, *, is_dense: bool) -> float:
    flowrank = bench.flowrank
    requests = _requests(flowrank, mode, kind, random.Random(bench.seed))
    await settle(flowrank, outcome)
    for request in islice(requests, CHECKS):
        answer = await flowrank.client.send(request)
        body = answer.json() if answer.ok else {}
        entries = body.get("entries") or list(filter(None, [body.get("entry")]))
        if not entries or any(each["rank"] != _rank(each["score"], is_dense) for each in entries):
            outcome.faults.append(f"{mode} {kind}: {answer}")
            break
    with wrk.prepared(islice(requests, wrk.WARM_UP_REQUESTS)) as file:
        warm_up = await wrk.replay(flowrank.client.address, file, wrk.WARM_UP_SECONDS)
    with wrk.prepared(islice(requests, warm_up.enough_for(bench.seconds))) as file:
        totals = await wrk.replay(flowrank.client.address, file, bench.seconds)
    outcome.faults += [f"{mode} {kind}: {found}" for found in totals.faults()]
    return totals.succeeded / totals.seconds


def _requests(flowrank: FlowRank, mode: str, kind: str, chance: random.Random) -> Iterator[bytes]:
    for viewer in cycle(flowrank.population.viewers):
        yield flowrank.read(viewer, READS[kind](chance.randrange(flowrank.population.size)), mode)


def _rank(score: int, is_dense: bool) -> int:
    return -score - (-score // TIE_EVERY if is_dense else 0)
