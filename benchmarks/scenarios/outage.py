"""The reads that the main board gives without its index, while scores keep arriving."""

import asyncio
import random
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import cycle, islice
from typing import Any

from benchmarks import wrk
from benchmarks.bench import Bench, settle
from benchmarks.database import Database, connected
from benchmarks.flowrank import GAME, MODE, FlowRank
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios.recovery import scores_arriving

REQUESTS_OF_A_KIND = 20_000
RANKS_CHECKED = 200
BOUND_TARGET_PERCENT = 1

_MAIN_BOARD = """
    SELECT board.id, 'fr:{' || mode.uid || ':' || season.slug || ':global}:meta'
    FROM boards_board AS board
    JOIN boards_season AS season ON season.id = board.season_id
    JOIN boards_mode AS mode ON mode.id = season.mode_id
    JOIN boards_game AS game ON game.id = mode.game_id
    WHERE game.slug = %s AND mode.slug = %s AND scope = 'global'
    ORDER BY player_count DESC LIMIT 1
"""
_IS_SUMMARIZED = "(SELECT content IS NOT NULL FROM boards_boardsummary WHERE board_id = %s)"
_REBUILD_LOCK = "(3::bigint << 56) + %s"  # See boards/locks.py.


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank, chance = bench.flowrank, random.Random(bench.seed)
    await flowrank.store_friends(flowrank.population.viewers)
    async with connected(flowrank.stack) as database:
        await flowrank.wait_until_ready()
        board, meta_key = await database.row(_MAIN_BOARD, GAME, MODE)
        await database.wait_for(
            "a summary", _IS_SUMMARIZED, board, seconds=flowrank.patience_seconds
        )
        await settle(flowrank, outcome)
        async with _index_lost(flowrank, database, board, meta_key):
            async with scores_arriving(flowrank, bench.rate):
                await _measure(bench, outcome, "index lost", chance)
            players = [chance.randrange(flowrank.population.size) for _ in range(RANKS_CHECKED)]
            estimates = await _settled_estimates(flowrank, players)
    await flowrank.wait_until_ready()
    await _check(flowrank, outcome, dict(zip(players, estimates, strict=True)))
    # Redis wakes the workers, so these scores are accepted and wait.
    with flowrank.stack.paused("redis"):
        async with scores_arriving(flowrank, bench.rate):
            await _measure(bench, outcome, "Redis hangs", chance)
    await flowrank.drain()
    outcome.notes.append(f"offered {bench.rate:,} events a second meanwhile")


@asynccontextmanager
async def _index_lost(
    flowrank: FlowRank, database: Database, board: int, meta_key: str
) -> AsyncIterator[None]:
    """It holds the rebuild's lock, so that the outage lasts as long as the measurements do."""
    await database.row(f"SELECT pg_advisory_lock({_REBUILD_LOCK})", board)
    flowrank.stack.delete_redis_key(meta_key)
    yield
    await database.row(f"SELECT pg_advisory_unlock({_REBUILD_LOCK})", board)


def _estimate(flowrank: FlowRank, viewer: int, player: int) -> bytes:
    path = f"/players/{flowrank.population.id_of(player)}/rank?accuracy=approximate"
    return flowrank.read(viewer, path)


async def _measure(bench: Bench, outcome: Outcome, title: str, chance: random.Random) -> None:
    flowrank, bounds = bench.flowrank, [0.0]
    viewers, size = flowrank.population.viewers, flowrank.population.size
    estimates = (_estimate(flowrank, each, chance.randrange(size)) for each in cycle(viewers))
    kinds: dict[str, Iterator[bytes]] = {
        "top 10": (flowrank.top(each, 10) for each in viewers),
        "rank": islice(estimates, REQUESTS_OF_A_KIND),
        "friends": map(flowrank.friends, viewers),
    }

    async def note_bounds() -> None:
        for request in estimates:
            if (answer := await flowrank.client.send(request)).ok:
                body = answer.json()
                bounds.append(100 * body["errorBound"] / body["playerCount"])
            await asyncio.sleep(0.05)

    noting = asyncio.create_task(note_bounds())
    for kind, requests in kinds.items():
        progress(f"  {title}: {kind}")
        with wrk.prepared(requests) as file:
            totals = await wrk.replay(flowrank.client.address, file, bench.seconds)
        outcome.faults += [f"{title}, {kind}: {found}" for found in totals.faults()]
        outcome.figures += [
            Figure(f"{title}, {kind}: requests/s", totals.succeeded / totals.seconds, decimals=0),
            Figure(f"{title}, {kind}: p99 ms", totals.p99_ms),
        ]
    noting.cancel()
    measure = f"{title}: widest bound, % of players"
    outcome.figures.append(Figure(measure, max(bounds), decimals=2, at_most=BOUND_TARGET_PERCENT))


async def _settled_estimates(flowrank: FlowRank, players: list[int]) -> list[Any]:
    """Estimates of the version that has every score, which the rebuilt index will have too."""
    viewer = flowrank.population.viewers[0]
    await asyncio.sleep(2)  # For the batches that were on their way.
    now = datetime.now(UTC)
    await flowrank.poll(
        "the backlog",
        flowrank.top(viewer, 1),
        lambda top: datetime.fromisoformat(top["asOf"]) > now,
        seconds=flowrank.patience_seconds,
    )
    return [(await flowrank.client.send(_estimate(flowrank, viewer, p))).json() for p in players]


async def _check(flowrank: FlowRank, outcome: Outcome, estimates: dict[int, Any]) -> None:
    viewer, errors = flowrank.population.viewers[0], []
    for player, estimate in estimates.items():
        true = (await flowrank.client.send(flowrank.rank(viewer, player))).json()["entry"]
        errors.append(abs(estimate["entry"]["rank"] - true["rank"]))
        if errors[-1] > estimate["errorBound"] or estimate["entry"]["score"] != true["score"]:
            outcome.faults.append(f"{estimate} was given for {true}")
    percent = 100 * max(errors) / flowrank.population.size
    outcome.figures.append(Figure("largest true error, % of players", percent, decimals=2))
