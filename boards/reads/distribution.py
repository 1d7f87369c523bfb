"""How a board's scores are spread: the scores at some places, and counts between round numbers."""

from collections.abc import Sequence
from datetime import datetime
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from boards.ranking import scores
from boards.ranking.ordering import weight
from boards.reads import dispatch
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer, heading
from boards.reads.queries import BoardSlice, Percentiles
from boards.rules.rulebook import Rulebook
from foundation.http import shapes
from foundation.http.shapes import Shape

MAX_CACHED_ITEMS = 50_000
# The first cut of a board only finds its range, and a range may grow between two cuts.
MAX_CUTS = 3


class Quantile(Shape, omit_defaults=True, gc=False):
    """The last score within the top `percentile` percent, which is `place` entries."""

    percentile: int
    place: int
    score: scores.ShownNumber
    score_text: str | None = None


class Bar(Shape, omit_defaults=True, gc=False):
    """How many have a score from `minScore` to `maxScore`, both included."""

    min_score: scores.ShownNumber
    max_score: scores.ShownNumber
    count: int
    min_score_text: str | None = None
    max_score_text: str | None = None


class DistributionAnswer(BoardAnswer):
    quantiles: list[Quantile]
    histogram: list[Bar]


class _Drawn(NamedTuple):
    board_slice: BoardSlice
    edges: list[int]
    # Already JSON.
    quantiles: Any
    histogram: Any


_drawn: LRUCache[tuple[bytes, tuple[int, ...], int], _Drawn] = LRUCache(
    MAX_CACHED_ITEMS,
    getsizeof=lambda drawn: 10 + len(drawn.edges) + weight(drawn.board_slice.members),
)


async def distribution(
    address: Address, percentiles: Sequence[int], max_bars: int, now: datetime
) -> DistributionAnswer:
    key = (address.key_prefix, tuple(percentiles), max_bars)
    drawn, as_of = await _draw(address, percentiles, max_bars, _drawn.get(key))
    _drawn[key] = drawn
    head = heading(address, drawn.board_slice, as_of, now)
    return DistributionAnswer(*head, drawn.quantiles, drawn.histogram)


async def _draw(
    address: Address, percentiles: Sequence[int], max_bars: int, last: _Drawn | None
) -> tuple[_Drawn, datetime]:
    """Edges come from an earlier cut's range. Being round, they mostly fit the next one too."""
    rulebook = address.rulebook
    cached, fitting = (last.board_slice, last.edges) if last else (None, [])
    for _ in range(MAX_CUTS):
        edges = fitting
        query = Percentiles((0, 100, *percentiles), _bounds(rulebook, edges))
        board_slice, as_of = await dispatch.read(address, query, cached)
        if last is not None and board_slice is cached:
            return last, as_of
        if not board_slice.members:
            return _Drawn(board_slice, [], [], []), as_of
        units = list(map(rulebook.ordering.score, board_slice.members))
        cached, fitting = None, _round_edges(min(units), max(units), max_bars)
        if fitting == edges:
            break
    quantiles = shapes.encode(
        _quantiles(rulebook, percentiles, board_slice.player_count, units[2:])
    )
    histogram = shapes.encode(_bars(rulebook, board_slice, edges, min(units), max(units)))
    return _Drawn(board_slice, edges, msgspec.Raw(quantiles), msgspec.Raw(histogram)), as_of


def _round_edges(low: int, high: int, max_bars: int) -> list[int]:
    """Where each bar but the first begins: at multiples of 1, 2 or 5 times a power of ten."""
    first_power = len(str((high - low) // max_bars)) - 1
    widths = (digit * 10**power for power in count(first_power) for digit in (1, 2, 5))
    width = next(each for each in widths if high // each - low // each < max_bars)
    return list(range((low // width + 1) * width, high + 1, width))


def _bounds(rulebook: Rulebook, edges: list[int]) -> list[bytes]:
    """Each parts the scores below its edge from the rest."""
    shift = rulebook.rules.directions[0] == "desc"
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
    rulebook: Rulebook, board_slice: BoardSlice, edges: list[int], low: int, high: int
) -> list[Bar]:
    """The outer two end at the board's extremes, so the counts are right for any edges."""
    decimals, total = rulebook.rules.decimals, board_slice.player_count
    is_ascending = rulebook.rules.directions[0] == "asc"
    below = [
        (edge, place - 1 if is_ascending else total - place + 1)
        for edge, place in zip(edges, board_slice.places, strict=True)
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
