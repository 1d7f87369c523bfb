"""Events with known IDs, and a moderator's calls, for the scenarios that take decisions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from secrets import token_hex
from typing import Any

from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import BACK_OFF, BACKLOG_SECONDS, GAME, LOAD_BATCH, FlowRank, for_each
from benchmarks.population import player_id
from benchmarks.waiting import wait_until

EventBody = dict[str, object]

FULL_EVENTS = 100_000
REASON = "a benchmark"
POLL_SECONDS = 0.005


def event_count(flowrank: FlowRank) -> int:
    """The targets' 100,000 on the full board, and fewer on a small one."""
    return min(FULL_EVENTS, flowrank.population.size // 10)


def event(mode: str, player: int, score: int, **fields: object) -> EventBody:
    body = {"eventId": token_hex(12), "modeId": mode, "playerId": player_id(player)}
    return {**body, "score": score, **fields}


async def call(flowrank: FlowRank, method: str, path: str, body: object = None) -> Any:
    """`path` follows the game's."""
    whole = f"/v1/games/{GAME}{path}"
    return (await flowrank.client.call(method, whole, flowrank.manager_key, body)).json()


async def send(flowrank: FlowRank, request: bytes) -> None:
    """One batch, again if the server asks for a pause."""

    async def obstacle() -> str | None:
        answer = await flowrank.client.send(request)
        if answer.status in BACK_OFF:
            return str(answer)
        if not answer.ok or b'"error"' in answer.body:
            raise BenchmarkError(f"A batch was not stored whole: {answer}")
        return None

    await wait_until("a batch to be accepted", obstacle, seconds=120)


def batches(flowrank: FlowRank, events: Iterable[EventBody], size: int) -> Iterator[bytes]:
    rest = iter(events)
    while batch := list(islice(rest, size)):
        body = {"events": batch}
        yield flowrank.client.render("POST", "/v1/scores/batch", flowrank.manager_key, body)


async def load(flowrank: FlowRank, mode: str, events: Iterable[EventBody]) -> None:
    await for_each(batches(flowrank, events, LOAD_BATCH), lambda batch: send(flowrank, batch))
    await drain(flowrank, mode)


async def drain(flowrank: FlowRank, mode: str) -> None:
    """A mode's events are applied in order, so a marker shows only after all before it."""
    marker = event(mode, player=0, score=0)

    async def obstacle() -> str | None:
        path = "/v1/scores?wait=true"
        answer = await flowrank.client.call("POST", path, flowrank.manager_key, marker)
        return None if answer.status == 200 else str(answer)

    await wait_until(f"{mode}'s backlog", obstacle, seconds=BACKLOG_SECONDS, every_seconds=0.02)


async def watch(
    flowrank: FlowRank, mode: str, read: str, shows: Callable[[Any], bool], *, seconds: float
) -> None:
    """Repeats a player's read of the mode's board until `shows` its answer."""
    request = flowrank.read(flowrank.population.viewers[0], read, mode)

    async def obstacle() -> str | None:
        answer = await flowrank.client.send(request)
        return None if answer.status not in BACK_OFF and shows(answer.json()) else str(answer)

    await wait_until("the decision to show", obstacle, seconds=seconds, every_seconds=POLL_SECONDS)
