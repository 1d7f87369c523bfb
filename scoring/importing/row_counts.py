"""How often each key has come up in a file, in flat memory."""

import sqlite3

_COUNT = (
    "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
)


class RowCounts:
    def __init__(self) -> None:
        # A database with no name spills into a temporary file.
        self._seen = sqlite3.connect("")
        self._seen.execute("PRAGMA cache_size = -32000")
        self._seen.execute("CREATE TABLE seen (key BLOB PRIMARY KEY, times INT) WITHOUT ROWID")

    def add(self, key: bytes | str) -> int:
        """Gives 1 the first time."""
        times: int = self._seen.execute(_COUNT, [key]).fetchone()[0]
        return times

    def close(self) -> None:
        self._seen.close()
