"""Brings a friends board up to date from what has changed on the index, with no walk of its set.

An entry that has not changed moves down a place for each position that has entered ahead of it, and
up a place for each that has left. A large index logs those positions with each record. A web
process keeps all that it has heard of in two sorted lists, so an entry's shift takes two searches
in memory, however many versions have passed.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import add, sub

from cachetools import LRUCache

from boards.ranking.ordering import Ordering
from boards.reads.queries import Baseline, BoardSlice

# Longer lists would make each record slow to merge. The board's shifts then start afresh.
MAX_CHANGES_A_BOARD = 10_000
MAX_CHANGES = 50_000


class RankShifts:
    """Every change to one index, from the version at which this was made until `version`."""

    def __init__(self, ordering: Ordering, version: int, run: bytes) -> None:
        self.version = version
        self._ordering, self._run = ordering, run
        self._origin = object()  # Baselines refer to this, so that they keep no list in memory.
        self._left: list[bytes] = []
        self._entered: list[bytes] = []
        self._changed_at: dict[bytes, int] = {}  # By player ID.

    def __len__(self) -> int:
        return len(self._entered)

    def advance(self, version: int, run: bytes, records: Sequence[Sequence[bytes]]) -> bool:
        """Returns whether the records lead to `version`. Each has the version before it, and the
        positions that left and entered. The newest is first, and some may be known already.
        """
        unknown = [record for record in records if int(record[0]) >= self.version]
        reaches_back_to = int(unknown[-1][0]) if unknown else version
        if run != self._run or reaches_back_to != self.version:
            return False
        if unknown:
            key_length = self._ordering.key_length
            positions_in = re.compile(rb"(?s).{%d}[^\0]*\0" % key_length).findall
            for _, left, joined in unknown:
                self._left += positions_in(left)
                self._entered += (entered := positions_in(joined))
                self._changed_at.update({each[key_length:-1]: version for each in entered})
            self._left.sort()
            self._entered.sort()
            self.version = version
        return len(self) <= MAX_CHANGES_A_BOARD

    def set_baseline(self, found: BoardSlice) -> None:
        """Lets `shifted` take this slice later. The slice must be of `version`."""
        if not self.covers(found):
            places, ranks = self._apply(sub, found.members, found.places, found.ranks)
            found.baseline = Baseline(self._origin, self.version, places, ranks)

    def covers(self, found: BoardSlice) -> bool:
        return found.baseline is not None and found.baseline.origin is self._origin

    def shifted(
        self, earlier: BoardSlice, player_ids: Iterable[bytes], version: int, player_count: int
    ) -> BoardSlice | None:
        """The slice as it is now, or None unless all the players are known to be unchanged."""
        if not (self.covers(earlier) and (baseline := earlier.baseline)):
            return None
        if max(map(self._changed_at.get, player_ids, repeat(0))) > baseline.version:
            return None
        places, ranks = self._apply(add, earlier.members, baseline.places, baseline.ranks)
        return BoardSlice(version, player_count, places, ranks, earlier.members, baseline=baseline)

    def _apply(
        self,
        operator: Callable[[int, int], int],
        members: Sequence[bytes],
        places: Sequence[int],
        ranks: Sequence[int],
    ) -> tuple[list[int], list[int]]:
        shifted = list(map(operator, places, self._ahead_of(members)))
        if not self._ordering.shares_ranks:
            return shifted, shifted
        ties = list(map(self._ordering.tie, members))
        return shifted, list(map(operator, ranks, self._ahead_of(ties)))

    def _ahead_of(self, bounds: Sequence[bytes]) -> Iterator[int]:
        """How many more entries sort before each bound than did at first."""
        entered = map(bisect_left, repeat(self._entered), bounds)
        return map(sub, entered, map(bisect_left, repeat(self._left), bounds))


# By the key of the index's log, which is another in each layout.
_known: LRUCache[bytes, RankShifts] = LRUCache(MAX_CHANGES, getsizeof=lambda each: 10 + len(each))


def known_for(log_key: bytes) -> RankShifts | None:
    return _known.get(log_key)


def brought_to(
    log_key: bytes, ordering: Ordering, version: int, run: bytes, records: Sequence[Sequence[bytes]]
) -> RankShifts:
    """The index's shifts at exactly this version. They start afresh if a change was missed."""
    shifts = _known.get(log_key)
    if shifts is None or not shifts.advance(version, run, records):
        shifts = RankShifts(ordering, version, run)
    _known[log_key] = shifts
    return shifts


def note_first_read(
    log_key: bytes, ordering: Ordering, version: int, run: bytes, found: BoardSlice
) -> None:
    """Sets a baseline if that needs no records. Only repeated reads pay to follow the log."""
    shifts = _known.setdefault(log_key, RankShifts(ordering, version, run))
    if shifts.advance(version, run, ()):
        shifts.set_baseline(found)
