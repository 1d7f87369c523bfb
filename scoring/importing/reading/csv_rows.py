"""Rows from a table, as a spreadsheet saves one."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from leaderboard_site.http.problems import Problem, invalid
from scoring.importing.reading.columns import Columns
from scoring.importing.reading.lines import Line, Row, too_long, unreadable

MAX_LINES_ABOVE_HEADER = 100
MAX_LINES_IN_ROW = 100

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\n])', re.IGNORECASE)
_REQUIRED = {"playerId", "score"}
# An export's guard against formulas, and a spreadsheet's way to keep digits as text.
_GUARDED = re.compile(r"""'( *[-=+@'].*)|="(.*)\"""", re.DOTALL)
_NO_VALUE = frozenset(["NULL", "null", "\\N", "N/A", "n/a", "#N/A"])
_TOTALS = frozenset(["total", "total:", "totals", "grand total", "sum"])
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_AS_FLOAT = re.compile(rf"{_ROUNDED.pattern}|\d+[.,]0+")
# An event may well be called 73.0, after a match and its round.
_DAMAGED_IDS = {"eventId": _ROUNDED, "playerId": _AS_FLOAT, "teamId": _AS_FLOAT}


class CsvRows:
    def __init__(self, lines: Iterator[Line], columns: Columns) -> None:
        self._lines = lines
        line, self.delimiter, self._headings = _find_header(lines, columns)
        try:
            self._fields = columns.fields(self._headings)
        except Problem as problem:
            raise unreadable(f"Line {line}: {problem.detail}") from None

    def __iter__(self) -> Iterator[Row]:
        for line, cells in _records(self._lines, self.delimiter):
            if isinstance(cells, Problem):
                yield Row(line, cells)
            elif any(cells) and cells != self._headings:  # Joined files repeat their header.
                try:
                    yield Row(line, self._named(cells))
                except Problem as problem:
                    yield Row(line, problem)

    def _named(self, cells: list[str]) -> dict[str, Any]:
        named = {}
        for field, cell in zip_longest(self._fields, cells):
            if not cell:
                continue
            if field is None:
                raise unreadable(
                    f"{cell!r} is under no heading. Quote a value that holds {self.delimiter!r}, "
                    "or pass --ignore-column with the number of a column that is not wanted."
                )
            if cell[0] in "'=" and (guarded := _GUARDED.fullmatch(cell)):
                cell = guarded[1] or guarded[2]
            if field and cell and (cell not in _NO_VALUE or field in ("playerId", "playerName")):
                named[field] = cell
        _refuse_spreadsheet_artifacts(named)
        return named


def _refuse_spreadsheet_artifacts(named: dict[str, str]) -> None:
    """These would pass as IDs, and credit the wrong player without a word."""
    for field, damaged in _DAMAGED_IDS.items():
        if field in named and damaged.fullmatch(named[field]):
            raise invalid(
                field,
                f"is {named[field]}: a spreadsheet has made a number of it. Save the file again "
                "from its source, with that column formatted as text",
            )
    is_bare = "achievedAt" not in named and "eventId" not in named
    if is_bare and named.get("playerId", "").casefold() in _TOTALS:
        raise unreadable(
            "This looks like a row of totals. Delete it or, if it is a player's, give it a date."
        )


def _find_header(lines: Iterator[Line], columns: Columns) -> tuple[int, str, list[str]]:
    """The first line that names a player and a score, split by whichever delimiter makes it so."""
    delimiters = _DELIMITERS
    nearest = ""
    for number, text in islice(lines, MAX_LINES_ABOVE_HEADER):
        if declared := _DECLARED_DELIMITER.match(text or ""):
            delimiters = declared[1] + _DELIMITERS
        for delimiter in delimiters:
            headings = _split(text or "", delimiter) or []
            found = _REQUIRED & {columns.field(each, place) for place, each in enumerate(headings)}
            if found == _REQUIRED:
                return number, delimiter, headings
            if found and not nearest:
                (missing,) = _REQUIRED - found
                nearest = (
                    f"Line {number} has no {missing} among its columns: {', '.join(headings)}. "
                    f"Say which it is with --column 'HEADING={missing}'."
                )
    raise unreadable(
        nearest
        or "No header was found. A CSV file needs a line that names its columns, playerId and "
        "score among them; a JSON Lines file has one object on each line."
    )


def _split(text: str, delimiter: str) -> list[str] | None:
    """The line's cells, or None if it ends inside quotes."""
    if '"' not in text:
        return list(map(str.strip, text.split(delimiter)))
    reader = csv.reader([text, ""], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    return cells if reader.line_num == 1 else None


def _records(lines: Iterator[Line], delimiter: str) -> Iterator[tuple[int, list[str] | Problem]]:
    """A quote left open fails its own line, and does not swallow those after it."""
    ahead: deque[Line] = deque()
    while line := (ahead.popleft() if ahead else next(lines, None)):
        number, text = line
        if text is None:
            yield number, too_long()
        elif (cells := _split(text, delimiter)) is not None:
            yield number, cells
        else:
            ahead.extend(islice(lines, MAX_LINES_IN_ROW - len(ahead)))
            yield number, _continued(text, ahead, delimiter)


def _continued(text: str, ahead: deque[Line], delimiter: str) -> list[str] | Problem:
    """The cells of a row that goes on in the lines `ahead`, from which it takes its own."""
    texts = [text, *(each or "" for _, each in ahead)]
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return unreadable('A quote (") is opened and not closed.')
    for _ in range(reader.line_num - 1):
        ahead.popleft()
    return [cell.strip() for cell in cells]
