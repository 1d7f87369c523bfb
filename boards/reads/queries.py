"""What can be asked of a board, and the raw answer: some members, all from one version."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Mapping, Sequence

import msgspec

from boards.ranking.ordering import PAST, Ordering


class FromPlace(msgspec.Struct, frozen=True):
    place: int
    limit: int


class FromRank(msgspec.Struct, frozen=True):
    """Starts at the first entry that is ranked there or later."""

    rank: int
    limit: int


class After(msgspec.Struct, frozen=True):
    position: bytes
    limit: int


class Before(msgspec.Struct, frozen=True):
    position: bytes
    limit: int


class Around(msgspec.Struct, frozen=True):
    player_id: bytes
    radius: int
    # With no radius: whether the rank may be approximate, where that is cheaper.
    may_estimate: bool = False


class OfPlayers(msgspec.Struct, frozen=True):
    """Answered with those who are ranked, in the order asked."""

    player_ids: Sequence[bytes]
    # Members that some of them had before. One that still stands is found in half the time.
    last_seen: Mapping[bytes, bytes] = {}


class RankFor(msgspec.Struct, frozen=True):
    """Answered with no members, but the one place and rank that a newcomer would take.

    They would stand behind any who have this very sort key.
    """

    sort_key: bytes


class Percentiles(msgspec.Struct, frozen=True):
    """Answered with the member at each percentile, and with the place that follows each bound."""

    percentiles: Sequence[int]
    bounds: Sequence[bytes]  # None is longer than a sort key.

    @staticmethod
    def place(percentile: int, player_count: int) -> int:
        return max(1, (percentile * player_count + 99) // 100)

    def places(self, player_count: int) -> list[int]:
        return [self.place(each, player_count) for each in self.percentiles if player_count]


PageQuery = FromPlace | FromRank | After | Before
BoardQuery = PageQuery | Around | OfPlayers | RankFor | Percentiles


class BoardSlice(msgspec.Struct):
    version: int
    player_count: int
    places: Sequence[int]
    ranks: Sequence[int]
    members: Sequence[bytes]
    error_bound: int = 0  # The most by which an estimated rank is off. Its place is then unknown.


class RankedList(ABC):
    """One version of a board outside Redis. `read.lua` cuts the index in the same way."""

    version: int
    player_count: int
    ordering: Ordering

    @abstractmethod
    def between(self, first: int, last: int) -> Sequence[bytes]:
        """The members in these places, and in all between."""

    @abstractmethod
    def find(self, player_ids: Sequence[bytes]) -> list[tuple[int, bytes]]:
        """The place and member of each who is ranked, in the order asked."""

    @abstractmethod
    def shared_ranks(self, places: Sequence[int]) -> Sequence[int]:
        """The ranks of those in these places. It is asked only where ranks are shared."""

    def read(self, query: BoardQuery) -> BoardSlice:
        match query:
            case OfPlayers():
                found = self.find(query.player_ids)
                places, members = [place for place, _ in found], [member for _, member in found]
                return BoardSlice(
                    self.version, self.player_count, places, self._ranks(places), members
                )
            case RankFor():
                return self._newcomer(query.sort_key)
            case Percentiles():
                members = self._at(query.places(self.player_count))
                places = [ahead + 1 for ahead in self._search_all(query.bounds)]
                return BoardSlice(self.version, self.player_count, places, [], members)
            case Around():
                first, last = 1, 0
                for place, _ in self.find([query.player_id]):
                    first, last = place - query.radius, place + query.radius
            case FromPlace():
                first, last = query.place, query.place + query.limit - 1
            case FromRank():
                first = self._first_ranked(query.rank) if self.ordering.shares_ranks else query.rank
                last = first + query.limit - 1
            case After():
                passed = self._count_before(query.position + PAST)
                first, last = passed + 1, passed + query.limit
            case Before():
                ahead = self._count_before(query.position)
                first, last = ahead - query.limit + 1, ahead
        first, last = max(first, 1), min(last, self.player_count)
        window = self.between(first, last) if first <= last else []
        ranks = self.ordering.ranks(window, first, self._ranks([first])[0] if window else first)
        return BoardSlice(
            self.version, self.player_count, range(first, first + len(window)), ranks, window
        )

    def _ranks(self, places: Sequence[int]) -> Sequence[int]:
        return self.shared_ranks(places) if self.ordering.shares_ranks else places

    def _newcomer(self, sort_key: bytes) -> BoardSlice:
        """Their rank follows from that of whoever would be just ahead of them."""
        ahead, rank = self._search(sort_key + PAST), 1
        if ahead:
            pair = [*self.between(ahead, ahead), sort_key]
            rank = self.ordering.ranks(pair, ahead, *self._ranks([ahead]))[1]
        return BoardSlice(self.version, self.player_count, [ahead + 1], [rank], [])

    def _first_ranked(self, rank: int) -> int:
        """The place of the first who is ranked there or later, or the one past the end."""
        places = range(1, self.player_count + 1)
        return 1 + bisect_left(places, rank, key=lambda place: self.shared_ranks([place])[0])

    def _count_before(self, bound: bytes) -> int:
        """Takes a cursor's bound, which names an entry."""
        return self._search(bound)

    def _search(self, bound: bytes) -> int:
        places = range(1, self.player_count + 1)
        return bisect_left(places, bound, key=lambda place: self.between(place, place)[0])

    def _search_all(self, bounds: Sequence[bytes]) -> list[int]:
        return list(map(self._search, bounds))

    def _at(self, places: Sequence[int]) -> list[bytes]:
        return [self.between(place, place)[0] for place in places]
