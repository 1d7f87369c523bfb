"""Cuts from final results, which are stored by place, so any depth costs the same."""

import hashlib
from collections.abc import Sequence
from typing import Any

from boards.names import stored_id
from boards.ranking.ordering import ERASED_MARK, Identity
from boards.reads.address import Address
from boards.reads.queries import BoardQuery, BoardSlice, RankedList
from foundation.stores.postgres import FairThreads, Statements, as_json

sql = Statements(__file__)

EMPTY_CHECKSUM = f"sha256:{hashlib.sha256().hexdigest()}"

threads = FairThreads("results", 2)


class FinalResults(RankedList):
    """One revision of one board: the latest, unless a number is given."""

    def __init__(self, address: Address, revision: int | None = None) -> None:
        (row,) = sql("board", season=address.season.id, scope=address.scope, revision=revision)
        self._address = address
        self.ordering = address.rulebook.ordering
        self.board_id, self.revision, self.version, self.player_count, checksum = row
        self.checksum = checksum or EMPTY_CHECKSUM

    def between(self, first: int, last: int) -> Sequence[bytes]:
        rows = sql("between", board=self.board_id, revision=self.revision, first=first, last=last)
        return [self._member(*row) for row in rows]

    def find(self, player_ids: Sequence[bytes]) -> list[tuple[int, bytes]]:
        rows = sql(
            "find",
            game=self._address.rulebook.game_id,
            board=self.board_id,
            revision=self.revision,
            players=as_json([stored_id(self._address.scope, each.decode()) for each in player_ids]),
        )
        return [(place, self._member(*row)) for place, *row in rows]

    def shared_ranks(self, places: Sequence[int]) -> Sequence[int]:
        rows = sql("ranks", board=self.board_id, revision=self.revision, places=as_json(places))
        return [rank for (rank,) in rows]

    def _first_ranked(self, rank: int) -> int:
        where = {"board": self.board_id, "revision": self.revision, "count": self.player_count}
        return int(sql("first_ranked", **where, rank=rank)[0][0]) if rank > 1 else 1

    def _count_before(self, bound: bytes) -> int:
        """Goes to the entry that a cursor names, since erased IDs no longer sort among ties."""
        ordering = self._address.rulebook.ordering
        position, named = ordering.position(bound), ordering.player_id(bound).decode()
        row = int(named[1:]) if named.startswith(ERASED_MARK) else None
        where = {
            "game": self._address.rulebook.game_id,
            "board": self.board_id,
            "revision": self.revision,
        }
        player = stored_id(self._address.scope, named)
        for (place,) in sql("place_of", **where, player=player, row=row):
            if ordering.position(self.between(place, place)[0]) == position:
                return int(place if bound > position else place - 1)
        return super()._count_before(bound)

    def _search(self, bound: bytes) -> int:
        names_a_player = len(bound) > self.ordering.key_length + 1
        return super()._search(bound) if names_a_player else self._search_all([bound])[0]

    def _search_all(self, bounds: Sequence[bytes]) -> list[int]:
        where = {"board": self.board_id, "revision": self.revision, "count": self.player_count}
        hexes, masks = as_json([bound.hex() for bound in bounds]), as_json(self.ordering.masks)
        return [ahead for (ahead,) in sql("ahead_of", **where, bounds=hexes, masks=masks)]

    def _at(self, places: Sequence[int]) -> list[bytes]:
        """Only their sort keys."""
        rows = sql("keys_at", board=self.board_id, revision=self.revision, places=as_json(places))
        return [self.ordering.sort_key(*row) for row in rows]

    def _member(self, *row: Any) -> bytes:
        columns, achieved_at, metadata, *identity = row
        who = Identity.of(*identity)
        return self._address.rulebook.ordering.member(columns, achieved_at, who, metadata)


async def read(address: Address, query: BoardQuery, cached: BoardSlice | None) -> BoardSlice:
    def from_latest_revision() -> BoardSlice:
        results = FinalResults(address)
        return cached if cached and cached.version == results.version else results.read(query)

    return await threads.run(from_latest_revision)
