"""Rows from JSON objects, whether each has a line or they are in one document."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from foundation.http import shapes
from foundation.http.problems import Problem
from scoring.importing.reading.columns import REQUIRED, Columns
from scoring.importing.reading.lines import Line, Row, Text, on_line, too_long, unreadable

SAMPLE_SIZE = 50
MAX_FLATTENED_DEPTH = 3

_NESTING = frozenset([dict, list])

# A table's title or first heading may be in brackets too.
LIST_START = re.compile(r"\[\s*(?:[{\[\]]|$)")


def is_json_lines(text: Text, columns: Columns) -> bool:
    """A file that begins with a brace is JSON Lines if one of its first lines is a whole row."""
    for _, line in islice((each for each in text.lines() if each[1] != "\n"), 2):
        sent = _decoded(line)
        if isinstance(sent, dict):
            if any(columns.field(key) == "score" for key in sent):
                return True
            return not _holds_a_list_of_objects(sent, MAX_FLATTENED_DEPTH)
        if line is not None and line.rstrip().endswith(("{", "[")):
            return False
    return False


def objects_on_lines(lines: Iterable[Line]) -> Iterator[Row]:
    return (Row(number, _decoded(text)) for number, text in lines if text is None or text.strip())


def json_rows(objects: Iterator[Row], columns: Columns) -> Iterator[Row]:
    """The first object serves as the header: a key there that is not known stops the file."""
    top = list(islice(objects, SAMPLE_SIZE))
    _check_first(top, columns)
    fields_of = lru_cache(maxsize=64)(columns.fields)
    for line, sent in chain(top, objects):
        if not isinstance(sent, Problem):
            try:
                flat = _flattened(sent, columns)
                pairs = zip(fields_of(tuple(flat)), flat.values(), strict=True)
                sent = {field: value for field, value in pairs if field and value not in (None, "")}
            except Problem as problem:
                sent = problem
        yield Row(line, sent)


def _check_first(top: list[Row], columns: Columns) -> None:
    rows = [(line, _flattened(sent, columns)) for line, sent in top if isinstance(sent, dict)]
    if not rows:
        return
    line, first = rows[0]
    found = {columns.field(key) for _, row in rows for key in row}
    sample = [[_as_cell(row.get(key)) for key in first] for _, row in rows]
    is_complete = found.issuperset(REQUIRED)
    try:
        columns.fields(list(first), None if is_complete else sample)
    except Problem as problem:
        raise on_line(line, problem) from None


def _as_cell(value: object) -> str:
    return "" if value is None or isinstance(value, list | dict) else str(value)


def _flattened(sent: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """`{"player": {"id": 7}}` has the column `player.id`, as has a list of that one object."""
    for _ in range(MAX_FLATTENED_DEPTH):
        if _NESTING.isdisjoint(map(type, sent.values())):
            break
        flat: dict[str, Any] = {}
        for key, value in sent.items():
            inner = value[0] if isinstance(value, list) and len(value) == 1 else value
            if isinstance(inner, dict) and columns.field(key) not in ("metadata", ""):
                flat |= {f"{key}.{name}": each for name, each in inner.items()}
            else:
                flat[key] = value
        if flat.keys() == sent.keys():
            break
        sent = flat
    return sent


def _holds_a_list_of_objects(sent: dict[str, Any], depth: int) -> bool:
    return any(
        _holds_a_list_of_objects(value, depth - 1)
        if isinstance(value, dict) and depth
        else isinstance(value, list) and dict in map(type, value)
        for key, value in sent.items()
        if key != "metadata"
    )


def _decoded(text: str | None) -> dict[str, Any] | Problem:
    if text is None:
        return too_long()
    try:
        sent = shapes.decode(text.strip().encode(errors="surrogatepass"))
    except Problem as problem:
        return problem
    return sent if isinstance(sent, dict) else unreadable("The line must be one JSON object.")
