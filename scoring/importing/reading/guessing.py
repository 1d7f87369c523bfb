"""What a file's columns probably hold. A guess is only ever suggested to the user."""

import re
from collections.abc import Sequence

from scoring.importing.reading import durations

MAX_COLUMNS = 500
_WIDE = 10

_VALUE = re.compile(r"[-+]?\d[\d.,:'\" /TZ+-]*")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*|1\d{9}(?:\d{3}|\.\d+)?")
# For each field, patterns for its heading, from the likeliest down.
_HEADINGS = {
    "playerId": [
        "(account|profile|user|owner|member|athlete|steam|entity|player).*id$|^bib$",
        "^(account|login|handle|member|owner|uuid|uid|gamertag|nick(name)?|username|user)$",
        "^id$",
        "^(driver|athlete|runner|rider|competitor|participant|name|playername|displayname)$",
        "name$|^team",
    ],
    "score": [
        "^(rating|elo|mmr|result|official|time|value|total|highscore|best|pts|distance)$",
        "score|points|rating|elo",
        "time|total|best|result",
    ],
    "achievedAt": ["date|time|played|at$|when", ""],
}
_NOT_A_SCORE = re.compile("rank|pos|place|id$|^no$|number|age|year|bib")


def simplified(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold() or heading.strip()


def is_value(cell: str) -> bool:
    """Whether it looks like a number, a duration or a date."""
    return _VALUE.fullmatch(cell) is not None or durations.seconds_in(cell) is not None


def column_of(sample: Sequence[Sequence[str]] | None, place: int) -> list[str]:
    return [row[place] for row in sample or () if place < len(row) and row[place]]


def is_filled(sample: Sequence[Sequence[str]] | None, place: int) -> bool:
    return 2 * len(column_of(sample, place)) > len(sample or ())


def guess(
    wanted: Sequence[str],
    labels: Sequence[str],
    fields: Sequence[str | None],
    sample: Sequence[Sequence[str]],
) -> dict[str, int]:
    """Returns the position of the likeliest free column for each wanted field that has one."""
    sample = [row for row in sample if len(row) > 1]  # Skip titles and footers.
    guesses: dict[str, int] = {}
    for field in wanted:
        free = (None, "playerName", "teamId") if field == "playerId" else (None,)
        places = [
            place
            for place, taken in enumerate(fields[:MAX_COLUMNS])
            if taken in free
            and place not in guesses.values()
            and not (simplified(labels[place]) == "id" and _counts_rows(column_of(sample, place)))
            and _could_hold(field, column_of(sample, place))
        ]
        by_heading = (
            place
            for pattern in _HEADINGS[field]
            for place in places
            if re.search(pattern, simplified(labels[place]))
        )
        if (place := next(by_heading, None)) is None and places:
            fits = [
                _fit(field, simplified(labels[at]), column_of(sample, at), len(labels))
                for at in places
            ]
            place = places[fits.index(max(fits))]
        if place is not None:
            guesses[field] = place
    return guesses


def _could_hold(field: str, cells: list[str]) -> bool:
    dates = sum(_DATE.fullmatch(cell) is not None for cell in cells)
    if field == "score":
        return 2 * (sum(map(is_value, cells)) - dates) > len(cells) or not cells
    return (2 * dates > len(cells)) == (field == "achievedAt")


def _counts_rows(cells: list[str]) -> bool:
    """Whether the cells look like row numbers or ranks. A tied rank repeats the one above."""
    numbered = enumerate(zip(cells, ["", *cells], strict=False), int(cells[:1] != ["0"]))
    return 2 * len(set(cells)) > max(len(cells), 2) and all(
        cell == above or cell.removesuffix(".0") == str(at) for at, (cell, above) in numbered
    )


def _fit(field: str, label: str, cells: list[str], width: int) -> tuple[float, ...]:
    """Scores a column whose heading gives no hint. The highest score is the likeliest column."""
    if field == "playerId":
        is_text, variety = 2 * sum(map(is_value, cells)) < len(cells), len(set(cells))
        # A wide table is a race's results, where surnames repeat and start numbers do not.
        is_start_number = width >= _WIDE and variety == len(cells) and "".join(cells).isalnum()
        return not _counts_rows(cells), is_start_number, is_text, variety
    longest_time = float((cells and durations.seconds_in(cells[0])) or 0)  # The others are splits.
    return not _counts_rows(cells), bool(cells) and not _NOT_A_SCORE.search(label), longest_time
