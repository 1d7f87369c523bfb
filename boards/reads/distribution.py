"""How a board's scores are spread: the scores at some places, and counts between round numbers."""

from collections.abc import Sequence
from datetime import datetime
from itertools import count, pairwise
from typing import Any, NamedTuple

from cachetools import LRUCache
from msgspec import Raw

from boards.ranking import scores
from boards.ranking.ordering import cache_size
from boards.reads import dispatch
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer, heading
from boards.reads.queries import BoardSlice, Percentiles
from boards.rules.rulebook import Rulebook
from foundation.http import shapes
from foundation.http.shapes import Shape

MAX_CACHED_ITEMS = 50_000
# The first read of a board only finds its range of scores, which may grow again before the second.
MAX_READS = 3


class Quantile(Shape, omit_defaults=True, gc=False):
    """The last score within the top `percentile` percent, which is `place` entries."""

    percentile: int
    place: int
    score: scores.ShownNumber
    score_text: str | None = None


class Bar(Shape, omit_defaults=True, gc=False):
    """Counts the entries with a score from `minScore` to `maxScore`, both included."""

    min_score: scores.ShownNumber
    max_score: scores.ShownNumber
    count: int
    min_score_text: str | None = None
    max_score_text: str | None = None


class DistributionAnswer(BoardAnswer):
    quantiles: list[Quantile]
    histogram: list[Bar]


class _Result(NamedTuple):
    slice: BoardSlice
    edges: list[int]
    # These two are already JSON.
    quantiles: Any
    histogram: Any


_last_results: LRUCache[tuple[bytes, tuple[int, ...], int], _Result] = LRUCache(
    MAX_CACHED_ITEMS,
    getsizeof=lambda result: 10 + len(result.edges) + cache_size(result.slice.members),
)


async def distribution(
    address: Address, percentiles: Sequence[int], max_bars: int, now: datetime
) -> DistributionAnswer:
    """The bars' edges depend on the range of scores, which only a read can tell.

    So each read uses the edges that fitted the one before. They are round numbers, and usually fit.
    """
    rulebook, key = address.rulebook, (address.key_prefix, tuple(percentiles), max_bars)
    last = _last_results.get(key)
    cached, fitting = (last.slice, last.edges) if last else (None, [])
    for _ in range(MAX_READS):
        edges = fitting
        query = Percentiles((0, 100, *percentiles), _bounds(rulebook, edges))
        reading = await dispatch.read(address, query, cached)
        found = reading.slice
        if last is not None and found is cached:
            return DistributionAnswer(*heading(reading, now), last.quantiles, last.histogram)
        if not found.members:
            return DistributionAnswer(*heading(reading, now), [], [])
        units = list(map(rulebook.ordering.score, found.members))
        cached, fitting = None, _round_edges(min(units), max(units), max_bars)
        if fitting == edges:
            break
    quantiles = shapes.encode(_quantiles(rulebook, percentiles, found.player_count, units[2:]))
    histogram = shapes.encode(_bars(rulebook, found, edges, min(units), max(units)))
    last = _last_results[key] = _Result(found, edges, Raw(quantiles), Raw(histogram))
    return DistributionAnswer(*heading(reading, now), last.quantiles, last.histogram)


def _round_edges(low: int, high: int, max_bars: int) -> list[int]:
    """Where each bar but the first begins: at multiples of 1, 2 or 5 times a power of ten."""
    first_power = len(str((high - low) // max_bars)) - 1
    widths = (digit * 10**power for power in count(first_power) for digit in (1, 2, 5))
    width = next(each for each in widths if high // each - low // each < max_bars)
    return list(range((low // width + 1) * width, high + 1, width))


def _bounds(rulebook: Rulebook, edges: list[int]) -> list[bytes]:
    """Each bound separates the scores below its edge from the rest."""
    shift = rulebook.rules.order == "desc"
    return [rulebook.ordering.score_bound(edge - shift) for edge in edges]


def _quantiles(
    rulebook: Rulebook, percentiles: Sequence[int], player_count: int, units: list[int]
) -> list[Quantile]:
    decimals = rulebook.rules.decimals
    return [
        Quantile(
            percentile,
            Percentiles.place(percentile, player_count),
            scores.as_json(score, decimals),
            scores.text_if_unsafe(score, decimals),
        )
        for percentile, score in zip(percentiles, units, strict=True)
    ]


def _bars(
    rulebook: Rulebook, found: BoardSlice, edges: list[int], low: int, high: int
) -> list[Bar]:
    """The first and last bar reach the lowest and highest score, so any edges give true counts."""
    decimals, total = rulebook.rules.decimals, found.player_count
    is_ascending = rulebook.rules.order == "asc"
    below = [
        (edge, place - 1 if is_ascending else total - place + 1)
        for edge, place in zip(edges, found.places, strict=True)
        if low < edge <= high
    ]
    return [
        Bar(
            scores.as_json(start, decimals),
            scores.as_json(stop - 1, decimals),
            up_to - before,
            scores.text_if_unsafe(start, decimals),
            scores.text_if_unsafe(stop - 1, decimals),
        )
        for (start, before), (stop, up_to) in pairwise([(low, 0), *below, (high + 1, total)])
    ]
