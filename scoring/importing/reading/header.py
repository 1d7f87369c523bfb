"""Where a table begins, and what divides its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scoring.importing.options import Fixable
from scoring.importing.reading import guessing
from scoring.importing.reading.cells import split
from scoring.importing.reading.columns import REQUIRED, Columns
from scoring.importing.reading.lines import MAX_LINE_CHARACTERS, Line, unreadable

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\n])', re.IGNORECASE)


class Header(NamedTuple):
    line: int  # The rows are those after it.
    delimiter: str
    headings: list[str]
    sample: list[list[str]]


def find_header(top: Sequence[Line], columns: Columns, *, is_absent: bool) -> Header:
    """Takes the file's first lines. With `is_absent`, every heading is blank."""
    delimiters = _DELIMITERS
    for place, (_, text) in enumerate(top):
        if declared := _DECLARED_DELIMITER.match(text or ""):
            delimiters, top = declared[1] + _DELIMITERS, [*top[:place], *top[place + 1 :]]
            break
    tables = {each: _table(top, each) for each in delimiters}
    if not is_absent and (header := _naming_player_and_score(top, tables, columns)):
        return header
    # A comma is the likeliest to be part of a value, so any other delimiter wins a tie.
    delimiter = max(sorted(tables, key=",".__eq__), key=lambda each: _shape(tables[each])[0])
    table = tables[delimiter]
    if not (width := _shape(table)[1]):
        raise unreadable(
            f"No table was found among the first lines of up to {MAX_LINE_CHARACTERS:,} "
            "characters. Columns must be divided by commas, semicolons, tabs or bars."
        )
    if is_absent:
        return Header(min(table) - 1, delimiter, [""] * width, list(table.values()))
    full = (line for line, cells in table.items() if 2 * sum(map(bool, cells)) > width)
    line = next(full, min(table))
    header = Header(line, delimiter, table[line], _below(table, line))
    if not _are_headings(header):
        raise Fixable(
            f"No header was found: line {line} looks like a row, with "
            f"{', '.join(map(repr, header.headings))}. Pass --no-header, and name the columns by "
            "number, as in --column 1=playerId.",
            no_header=True,
            column=_guessed_by_number(list(table.values()), width),
        )
    return header


def _table(top: Sequence[Line], delimiter: str) -> dict[int, list[str]]:
    rows = ((line, split(text or "", delimiter)) for line, text in top)
    return {line: cells for line, cells in rows if isinstance(cells, list) and any(cells)}


def _below(table: dict[int, list[str]], line: int) -> list[list[str]]:
    return [cells for number, cells in table.items() if number > line]


def _naming_player_and_score(
    top: Sequence[Line], tables: dict[str, dict[int, list[str]]], columns: Columns
) -> Header | None:
    for line, _ in top:
        for delimiter, table in tables.items():
            cells = table.get(line, [])
            if {columns.field(each, place) for place, each in enumerate(cells)} >= {*REQUIRED}:
                return Header(line, delimiter, cells, _below(table, line))
    return None


def _shape(table: dict[int, list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width of two cells or more, and that width."""
    widths = Counter(len(cells) for cells in table.values() if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _are_headings(header: Header) -> bool:
    """A line holds headings if none of its cells is a number, or a word stands above numbers."""
    for place, heading in enumerate(header.headings):
        cells = guessing.column_of(header.sample, place)
        is_word = heading and not guessing.is_value(heading)
        if is_word and 2 * sum(map(guessing.is_value, cells)) > len(cells):
            return True
    return not any(map(guessing.is_value, header.headings))


def _guessed_by_number(sample: list[list[str]], width: int) -> list[tuple[str, str]]:
    labels = [str(place + 1) for place in range(width)]
    guesses = guessing.guess([*REQUIRED, "achievedAt"], labels, [None] * width, sample)
    return [(labels[place], field) for field, place in guesses.items()]
