"""Flat out under wrk: ranks with tokens that are all different, and batches to six boards."""

import random
import time
from collections.abc import Iterable, Iterator
from itertools import cycle, islice

from benchmarks import moderating, wrk
from benchmarks.flowrank import for_each
from benchmarks.population import VIEWERS
from benchmarks.report import Figure, progress
from benchmarks.scenarios.survey import crowd
from benchmarks.scenarios.survey.timing import Survey

# Every request needs a token minted beforehand, and every batch has to be drained afterwards.
MAX_SECONDS = 3
INGEST_SECONDS = 1
SPARE_TOKENS = 1.5
MIN_TOKENS_A_SECOND = 10_000  # The first run may have been a slow one.
BATCH = 100
MAX_EVENTS_A_SECOND = 100_000


async def measure(survey: Survey, seconds: int) -> None:
    progress("Measuring throughput")
    seconds = min(seconds, MAX_SECONDS)
    await survey.settle()
    known = islice(cycle(await _tokens(survey, VIEWERS)), 10 * VIEWERS)
    rate = await _ranks(survey, f"{VIEWERS:,} tokens", known, seconds, once=False)
    unseen = await _tokens(survey, int(max(rate, MIN_TOKENS_A_SECOND) * seconds * SPARE_TOKENS))
    await _ranks(survey, "a new token each", unseen, seconds, once=True)
    await _ingest(survey)


async def _tokens(survey: Survey, how_many: int) -> list[str]:
    tokens = []

    async def mint(_: int) -> None:
        tokens.append(await survey.new_token(survey.crowd.anyone()))

    await for_each(range(how_many), mint)
    return tokens


async def _ranks(
    survey: Survey, case: str, tokens: Iterable[str], seconds: int, *, once: bool
) -> float:
    anyone = survey.crowd.anyone
    requests = (survey.request("getRank", token=each, player=anyone()) for each in tokens)
    with wrk.prepared(requests) as file:
        totals = await wrk.replay(survey.flowrank.stack.address, file, seconds, once=once)
    rate = totals.succeeded / totals.seconds
    survey.outcome.faults += [f"rank, {case}: {found}" for found in totals.faults()]
    survey.outcome.figures.append(Figure(f"rank, {case}, requests/s", rate, decimals=0))
    return rate


async def _ingest(survey: Survey) -> None:
    events = islice(_events(survey.crowd.size), MAX_EVENTS_A_SECOND * INGEST_SECONDS)
    with wrk.prepared(moderating.batches(survey.flowrank, events, BATCH)) as file:
        before, began = await _event_count(survey), time.perf_counter()
        totals = await wrk.replay(survey.flowrank.stack.address, file, INGEST_SECONDS, once=True)
        await survey.settle()
        elapsed = time.perf_counter() - began
    survey.outcome.faults += [f"batches: {found}" for found in totals.faults()]
    rate = (await _event_count(survey) - before) / elapsed
    survey.outcome.figures.append(Figure("events/s on six boards each", rate, decimals=0))


async def _event_count(survey: Survey) -> int:
    """wrk leaves batches unanswered, which count all the same."""
    return int((await survey.database.row("SELECT count(*) FROM scoring_event"))[0])


def _events(size: int) -> Iterator[dict[str, object]]:
    while True:
        yield crowd.event(crowd.ARENA, random.randrange(size), crowd.any_score())
