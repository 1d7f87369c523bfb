"""How a player's events reduce to a standing.

An event is itself an `Aggregate`, and each policy merges two aggregates into one. Every merge is
commutative and associative, so a standing depends on the set of events and not on their order.
"""

import operator
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from boards.ranking.ordering import Ordering
from boards.ranking.scores import MAX_UNITS, MIN_UNITS


class Aggregate(NamedTuple):
    columns: list[int]  # The score, then each tiebreak.
    achieved_at: datetime
    event_id: str  # The event that gave `achieved_at`.
    moved: bool  # Whether that event was anything but zeros.
    metadata: str | None = None  # That event's, as JSON.


class ScoreOverflow(Exception):
    """A total would leave the range of a signed 64-bit integer."""


def of_event(
    columns: list[int], achieved_at: datetime, event_id: str, metadata: str | None = None
) -> Aggregate:
    return Aggregate(columns, achieved_at, event_id, any(columns), metadata)


def in_range(aggregate: Aggregate) -> Aggregate:
    if min(aggregate.columns) < MIN_UNITS or max(aggregate.columns) > MAX_UNITS:
        raise ScoreOverflow
    return aggregate


def _when(aggregate: Aggregate) -> tuple[datetime, str]:
    # Python orders strings by code point, which is the order of their UTF-8 bytes.
    return aggregate.achieved_at, aggregate.event_id


def _best(ordering: Ordering, one: Aggregate, other: Aggregate) -> Aggregate:
    if one.columns == other.columns:
        return min(one, other, key=_when)
    return one if ordering.is_better(one.columns, other.columns) else other


def _latest(ordering: Ordering, one: Aggregate, other: Aggregate) -> Aggregate:
    return max(one, other, key=_when)


def _sum(ordering: Ordering, one: Aggregate, other: Aggregate) -> Aggregate:
    columns = list(map(operator.add, one.columns, other.columns))
    if one.moved != other.moved:
        dated_by = one if one.moved else other
    else:
        dated_by = (max if one.moved else min)(one, other, key=_when)
    return Aggregate(columns, *dated_by[1:])


MERGE: dict[str, Callable[[Ordering, Aggregate, Aggregate], Aggregate]] = {
    "highest": _best,
    "fastest": _best,
    "latest": _latest,
    "cumulative": _sum,
}
