"""The cells of CSV text, with quotes taken strictly."""

import csv
import re

from foundation.http.problems import Problem
from scoring.importing.reading.lines import unreadable

_QUOTED = re.compile(r' *"((?:[^"]|"")*+)"')


class PaddedCell(str):
    """A cell's text without the spaces inside its quotes, which only an ID keeps."""

    __slots__ = ("exact",)
    exact: str


def split(text: str, delimiter: str) -> list[str] | Problem | None:
    """Returns None if the text ends inside quotes."""
    if '"' not in text:
        return list(map(str.strip, text.split(delimiter)))
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return _split_with_padding(text, delimiter)
    if cells == list(map(str.strip, cells)):
        return cells
    return _split_with_padding(text, delimiter)


def _split_with_padding(text: str, delimiter: str) -> list[str] | Problem | None:
    """The csv module does not say whether a space, or other text, came after a closing quote."""
    cells = []
    start = 0
    while start <= len(text):
        quoted = _QUOTED.match(text, start)
        end = text.find(delimiter, quoted.end() if quoted else start)
        end = len(text) if end < 0 else end
        cell = text[start:end]
        if quoted is None and cell.lstrip(" ").startswith('"'):
            return None
        if quoted and text[quoted.end() : end].strip():
            return unreadable(
                f"{cell.strip()!r} goes on after its closing quote. Quote the whole value, and "
                "double each quote inside it."
            )
        cells.append(_unquoted(quoted[1]) if quoted else cell.strip())
        start = end + 1
    return cells


def _unquoted(inside: str) -> str:
    exact = inside.replace('""', '"')
    if exact == exact.strip():
        return exact
    cell = PaddedCell(exact.strip())
    cell.exact = exact
    return cell
