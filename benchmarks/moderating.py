"""Events with known IDs, and a moderator's calls, for the scenarios that take decisions."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks.flowrank import (
    GAME,
    LOAD_BATCH,
    FlowRank,
    batched,
    for_each,
    new_event_id,
)
from benchmarks.population import player_id

EventBody = dict[str, object]

FULL_EVENTS = 100_000
REASON = "a benchmark"
GIVE_UP_SECONDS = 300
POLL_SECONDS = 0.005


def event_count(flowrank: FlowRank) -> int:
    """The targets' 100,000 on the full board, and fewer on a small one."""
    return min(FULL_EVENTS, flowrank.population.size // 10)


def event(mode: str, player: int, score: int, **fields: object) -> EventBody:
    body = {"eventId": new_event_id(), "modeId": mode, "playerId": player_id(player)}
    return {**body, "score": score, **fields}


def batches(flowrank: FlowRank, events: Iterable[EventBody], size: int) -> Iterator[bytes]:
    for batch in batched(events, size):
        body = {"events": batch}
        yield flowrank.client.render("POST", "/v1/scores/batch", flowrank.manager_key, body)


async def load(flowrank: FlowRank, mode: str, events: Iterable[EventBody]) -> None:
    await for_each(batches(flowrank, events, LOAD_BATCH), flowrank.store)
    await drain(flowrank, mode)


async def timed_load(flowrank: FlowRank, mode: str, events: Iterable[EventBody]) -> float:
    """The seconds that they take, in batches of 100, until all are applied."""
    prepared = list(batches(flowrank, events, 100))
    started = time.perf_counter()
    await for_each(prepared, flowrank.store)
    await drain(flowrank, mode)
    return time.perf_counter() - started


async def drain(flowrank: FlowRank, mode: str) -> None:
    path, marker = "/v1/scores?wait=true", event(mode, player=0, score=0)
    await flowrank.drain(flowrank.client.render("POST", path, flowrank.manager_key, marker))


async def decide_in_bulk(flowrank: FlowRank, path: str = "", **asked: object) -> Any:
    """Gives the bulk decision once it has finished."""
    bulk = await flowrank.manage("POST", f"/bulk-decisions{path}", asked | {"reason": REASON})
    own = f"/v1/games/{GAME}/bulk-decisions/{bulk['bulkId']}"
    return await flowrank.poll(
        "the bulk decision",
        flowrank.client.render("GET", own, flowrank.manager_key),
        lambda body: body["finishedAt"],
        seconds=GIVE_UP_SECONDS,
        every_seconds=0.1,
    )


async def watch(
    flowrank: FlowRank, mode: str, read: str, shows: Callable[[Any], bool], *, seconds: float
) -> None:
    """Repeats a player's read of the mode's board until `shows` its answer."""
    request = flowrank.read(flowrank.population.viewers[0], read, mode)
    await flowrank.poll("the change", request, shows, seconds=seconds, every_seconds=POLL_SECONDS)
