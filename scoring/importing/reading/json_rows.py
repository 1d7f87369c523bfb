"""Rows from JSON Lines."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from leaderboard_site.http import shapes
from leaderboard_site.http.problems import Problem
from scoring.importing.reading.columns import Columns
from scoring.importing.reading.lines import Line, Row, too_long, unreadable


def json_rows(lines: Iterator[Line], columns: Columns) -> Iterator[Row]:
    """The first object serves as the header: a key there that is not a field stops the file."""
    fields_of = lru_cache(maxsize=64)(columns.fields)
    is_first = True
    for number, text in lines:
        if text is not None and not text.strip():
            continue
        try:
            sent = _decoded(text)
        except Problem as problem:
            yield Row(number, problem)
            continue
        try:
            yield Row(number, _named(sent, fields_of))
        except Problem as problem:
            if is_first:
                raise unreadable(f"Line {number}: {problem.detail}") from None
            yield Row(number, problem)
        is_first = False


def _decoded(text: str | None) -> dict[str, Any]:
    if text is None:
        raise too_long()
    sent = shapes.decode(text.strip().encode())
    if not isinstance(sent, dict):
        raise unreadable("The line must be one JSON object.")
    return sent


def _named(
    sent: dict[str, Any], fields_of: Callable[[tuple[str, ...]], list[str | None]]
) -> dict[str, Any]:
    pairs = zip(fields_of(tuple(sent)), sent.values(), strict=True)
    return {field: value for field, value in pairs if field and value not in (None, "")}
