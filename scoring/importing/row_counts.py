"""A counter whose memory does not grow with the number of keys in a file."""

import sqlite3

MAX_IN_MEMORY = 30_000
_MARKS = 2**23


class RowCounts:
    """The newest keys are in memory, and the others in a temporary file."""

    def __init__(self) -> None:
        self._recent: dict[str, int] = {}
        self._spilled: sqlite3.Connection | None = None
        # A key is looked for in the file only if its hash has been marked. Most keys are new.
        self._marks = bytearray()

    def get(self, key: str) -> int:
        if (number := self._recent.get(key)) is not None:
            return number
        if self._spilled is None or not self._marks[hash(key) % _MARKS]:
            return 0
        found = self._spilled.execute("SELECT number FROM seen WHERE key = ?", [key]).fetchone()
        return int(found[0]) if found else 0

    def set(self, key: str, number: int) -> None:
        self._recent[key] = number
        if len(self._recent) > MAX_IN_MEMORY:
            self._spill()

    def add(self, key: str) -> int:
        """Adds one to the key's count, and returns the new count."""
        self.set(key, times := self.get(key) + 1)
        return times

    def _spill(self) -> None:
        if self._spilled is None:
            self._spilled = TemporaryDatabase()
            self._spilled.execute("CREATE TABLE seen (key PRIMARY KEY, number) WITHOUT ROWID")
            self._marks = bytearray(_MARKS)
        for key in self._recent:
            self._marks[hash(key) % _MARKS] = 1
        self._spilled.executemany("REPLACE INTO seen VALUES (?, ?)", sorted(self._recent.items()))
        self._recent.clear()


class TemporaryDatabase(sqlite3.Connection):
    """A database in a temporary file, which SQLite deletes once nothing refers to this object."""

    def __init__(self) -> None:
        super().__init__("", check_same_thread=False)  # Any thread may collect it.
        self.execute("PRAGMA cache_size = -8000")

    def __del__(self) -> None:
        self.close()
