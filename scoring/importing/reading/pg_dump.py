"""The rows of tables in the plain text that pg_dump writes."""

import re
from collections.abc import Iterable, Iterator, Sequence

from scoring.importing.reading.lines import Line, Row, too_long, unreadable

START = re.compile(r"--\s|COPY ")

_COPY = re.compile(r'COPY (?:\S+\.)?"?(\w+)"? \((.+)\) FROM stdin;')
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def dumped_rows(lines: Iterable[Line], tables: Sequence[str]) -> Iterator[Row]:
    """Each is a row's values by the names of its columns, without those that are null.

    The last of the tables must be in the dump.
    """
    table, headings, number, met = None, list[str](), 0, set[str]()
    for number, line in lines:
        text = line and line.removesuffix("\n")
        if table is None:
            if copy := _COPY.fullmatch(text or ""):
                table, headings = copy[1], copy[2].replace('"', "").split(", ")
                met.add(table)
        elif text == "\\.":
            table = None
        elif table not in tables:
            continue
        elif text is None:
            yield Row(number, too_long())
        elif len(cells := text.split("\t")) != len(headings):
            yield Row(number, unreadable(f"The line does not have the columns of {table}."))
        else:
            pairs = zip(headings, cells, strict=True)
            yield Row(number, {name: _unescaped(cell) for name, cell in pairs if cell != "\\N"})
    if tables[-1] not in met:
        raise unreadable(
            f"The dump has no data of {tables[-1]}. Make it with pg_dump, without "
            "--inserts or --schema-only."
        )
    if table is not None:
        yield Row(number + 1, unreadable(f"The dump breaks off inside {table}. Make it again."))


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), cell)
