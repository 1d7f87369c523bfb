"""Rows by mode and rank, kept in a temporary file."""

import pickle
from collections.abc import Iterable, Iterator

from foundation.http.problems import Problem
from scoring.importing.options import Fixable
from scoring.importing.reading.lines import Row
from scoring.importing.row_counts import TemporaryDatabase

SortKey = float | str | None


class SortedRows:
    def __init__(self, rows: Iterable[tuple[str, SortKey, Row]]) -> None:
        """Takes each row's mode, sort key and the row itself. Rows with no key come last."""
        self._database = TemporaryDatabase()
        self._database.execute("CREATE TABLE row (mode, key, pickled)")
        self._database.executemany(
            "INSERT INTO row VALUES (?, ?, ?)",
            ((mode, b"" if key is None else key, _pickled(row)) for mode, key, row in rows),
        )
        self._database.execute("CREATE INDEX by_mode ON row (mode, key)")

    def of(self, mode: str) -> Iterator[Row]:
        query = "SELECT pickled FROM row WHERE mode = ? ORDER BY key, rowid"
        for (pickled,) in self._database.execute(query, [mode]):
            line, fields = pickle.loads(pickled)
            if isinstance(fields, tuple):
                detail, code, fix = fields
                fields = Fixable(detail, code, **fix)
            yield Row(line, fields)


def _pickled(row: Row) -> bytes:
    line, fields = row
    if isinstance(fields, Problem):
        fix = fields.fix if isinstance(fields, Fixable) else {}
        return pickle.dumps((line, (fields.detail, fields.code, fix)))
    try:
        return pickle.dumps((line, fields))
    except RecursionError:
        return pickle.dumps((line, ("The row is nested too deeply.", "invalid_request", {})))
