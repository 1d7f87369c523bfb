"""Counters, histograms and gauges that cost an addition. `publishing` sums them over processes.

Label values must come from the code, never from a caller. There are no locks: the GIL is not
given up in the middle of `list[index] += number`.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

Totals = dict[str, float]  # By field: a metric's name, its label values and a part, joined by "|".

REQUEST_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Series:
    """One combination of a metric's label values, in this process."""

    __slots__ = ("_bounds", "values")

    def __init__(self, size: int, bounds: Sequence[float]) -> None:
        self.values: list[float] = [0] * size
        self._bounds = bounds

    def inc(self, amount: float = 1) -> None:
        self.values[0] += amount

    def observe(self, value: float, times: int = 1) -> None:
        values = self.values
        values[bisect_left(self._bounds, value)] += times
        values[-1] += value * times


class Metric:
    all: ClassVar[dict[str, "Metric"]] = {}
    bounds: Sequence[float] = ()
    parts: Sequence[str] = ("",)

    def __init__(
        self,
        name: str,
        meaning: str,
        labels: Sequence[str] = (),
        *,
        known: Iterable[str] = (),
        charted: bool = False,
    ) -> None:
        """The `known` values of its one label start at 0, so Prometheus sees their first rise.

        A `charted` metric is also kept by time, for the console.
        """
        self.name, self.meaning, self.label_names, self.charted = name, meaning, labels, charted
        self._series: dict[tuple[str, ...], Series] = {}
        for value in known:
            self.labels(value)
        if not labels:
            self.labels()
        self.all[name] = self

    def labels(self, *values: str) -> Series:
        return self._series.get(values) or self._series.setdefault(
            values, Series(len(self.parts), self.bounds)
        )

    def field(self, values: Sequence[str], part: str = "") -> str:
        return "|".join((self.name, *values, part))

    def local(self) -> Iterator[tuple[str, float]]:
        """Yields this process's non-zero counts, by field."""
        for values, series in self._series.copy().items():
            for part, number in zip(self.parts, series.values.copy(), strict=True):
                if number:
                    yield self.field(values, part), number

    def within(self, totals: Totals) -> dict[tuple[str, ...], list[float]]:
        """Picks this metric out of `totals`. Each series has a number for each of `parts`."""
        found = {
            tuple(each.split("|")[1:-1]) for each in totals if each.startswith(self.name + "|")
        }
        return {
            values: [totals.get(self.field(values, part), 0) for part in self.parts]
            for values in sorted(found | self._series.copy().keys())
            if len(values) == len(self.label_names)
        }

    def total(self, totals: Totals) -> float:
        return sum(numbers[0] for numbers in self.within(totals).values())


class Counter(Metric):
    pass


class Gauge(Metric):
    """A gauge's published value is the sum over the processes that are alive."""


class Histogram(Metric):
    def __init__(
        self,
        name: str,
        meaning: str,
        labels: Sequence[str] = (),
        *,
        bounds: Sequence[float] = REQUEST_SECONDS,
        charted: bool = False,
    ) -> None:
        self.bounds = [float(bound) for bound in bounds]
        self.parts = [*map(str, self.bounds), "+Inf", "sum"]
        super().__init__(name, meaning, labels, charted=charted)

    def quantile(self, share: float, totals: Totals) -> float | None:
        """Estimates a quantile as Prometheus does, for an unlabelled histogram. None if empty."""
        counts = [totals.get(self.field((), part), 0) for part in self.parts[:-1]]
        wanted, lower = share * sum(counts), 0.0
        if not wanted:
            return None
        for upper, count in zip(self.bounds, counts, strict=False):
            if count >= wanted:
                return lower + (upper - lower) * wanted / count
            wanted, lower = wanted - count, upper
        return lower


class BoardCounter:
    """Counts by a board's key prefix. Boards are countless, so only the busiest are published."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.counts: defaultdict[bytes, int] = defaultdict(int)

    def take(self) -> dict[bytes, int]:
        taken, self.counts = self.counts, defaultdict(int)
        return dict(taken)


BOARD_READS = BoardCounter("reads")
BOARD_WRITES = BoardCounter("writes")
