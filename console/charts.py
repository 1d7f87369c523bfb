"""Line charts over time, as the numbers that an SVG template needs."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

Values = Sequence[float | None]  # None where nothing is known, which leaves a gap.
Format = Callable[[float], str]

# The drawing is 100 units each way, and is stretched to its box.
SIZE = 100


class Line(NamedTuple):
    name: str
    path: str
    area: str


class Guide(NamedTuple):
    label: str
    height: float


class Chart(NamedTuple):
    lines: list[Line]
    guides: list[Guide]
    limit: Guide | None
    # For each point in time, what a pointer over it shows.
    hints: list[str]


def chart(
    times: Sequence[str],
    series: dict[str, Values],
    text: Format,
    *,
    least_top: float,
    limit: float | None = None,
) -> Chart:
    """With a limit the scale is logarithmic, so that an outage does not flatten all else."""
    highest = max([least_top, *(each or 0 for values in series.values() for each in values)])
    height, marks = _logarithmic(highest) if limit else _linear(highest)
    hints = [
        "\n".join([at, *(f"{name}: {text(each)}" for name, each in known if each is not None)])
        for at, *values in zip(times, *series.values(), strict=True)
        for known in [zip(series, values, strict=True)]
    ]
    return Chart(
        lines=[_line(name, values, height) for name, values in series.items()],
        guides=[Guide(text(mark), round(height(mark), 1)) for mark in marks],
        limit=Guide(text(limit), round(height(limit), 1)) if limit else None,
        hints=hints,
    )


def _linear(highest: float) -> tuple[Callable[[float], float], list[float]]:
    power = 10 ** math.floor(math.log10(highest))
    top = next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= highest)
    return (lambda value: SIZE * value / top), [0, top / 2, top]


def _logarithmic(highest: float) -> tuple[Callable[[float], float], list[float]]:
    low, high = -2, math.ceil(math.log10(highest))

    def height(value: float) -> float:
        return SIZE * (math.log10(max(value, 10**low)) - low) / (high - low)

    return height, [10**power for power in range(low, high + 1, 1 if high < 3 else 2)]


def _line(name: str, values: Values, height: Callable[[float], float]) -> Line:
    path = area = ""
    for is_known, run in groupby(enumerate(values), key=lambda each: each[1] is not None):
        if is_known:
            points = [(SIZE * (at + 0.5) / len(values), height(each or 0)) for at, each in run]
            steps = " ".join(f"{x:.1f},{SIZE - y:.1f}" for x, y in points)
            path += f"M{steps}h0"  # The step of no length makes a lone point a dot.
            area += f"M{points[0][0]:.1f},{SIZE} {steps}V{SIZE}z"
    return Line(name, path, area)


def amount(number: float) -> str:
    return _with_unit(number, [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")])


def seconds(number: float) -> str:
    return _with_unit(number, [(1, " s"), (0.001, " ms")])


def size(number: float) -> str:
    return _with_unit(number, [(1e9, " GB"), (1e6, " MB")])


def percent(share: float) -> str:
    return _with_unit(share, [(0.01, "%")])


def _with_unit(number: float, units: list[tuple[float, str]]) -> str:
    worth, unit = next((each for each in units if number >= each[0]), units[-1])
    scaled = number / worth
    return f"{round(scaled, 0 if scaled >= 100 else 1 if scaled >= 1 else 2):g}{unit}"
