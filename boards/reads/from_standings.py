"""Cuts from PostgreSQL, for a board that has no usable index.

Standings have no index in rank order, which would double the cost of each write. A small board is
therefore loaded whole, once a version, and a large one waits for its rebuild.
"""

from collections.abc import Sequence
from functools import cached_property

from cachetools import LRUCache

from boards.ranking.ordering import Ordering
from boards.reads.address import Address
from boards.reads.cuts import Ranked
from leaderboard_site.stores.batching import Batcher
from leaderboard_site.stores.postgres import Statements, Threads

sql = Statements(__file__)

MAX_PLAYERS = 20_000
MAX_CACHED_MEMBERS = 200_000


class Snapshot(Ranked):
    def __init__(
        self, ordering: Ordering, board_id: int | None, version: int, members: list[bytes] | None
    ) -> None:
        self.board_id = board_id
        self.version = version
        self.too_large = members is None
        self.members = sorted(members or [])
        self.player_count = len(self.members)
        self._ordering = ordering

    @cached_property
    def _ranks(self) -> dict[bytes, int]:
        player_ids = map(self._ordering.player_id, self.members)
        return {player_id: rank for rank, player_id in enumerate(player_ids, 1)}

    def between(self, first: int, last: int) -> Sequence[bytes]:
        return self.members[first - 1 : last]

    def find(self, player_ids: Sequence[bytes]) -> list[tuple[int, bytes]]:
        ranks = filter(None, map(self._ranks.get, player_ids))
        return [(rank, self.members[rank - 1]) for rank in ranks]


_thread = Threads("standings", 1)
_snapshots: LRUCache[bytes, Snapshot] = LRUCache(
    MAX_CACHED_MEMBERS, getsizeof=lambda snapshot: 20 + len(snapshot.members)
)


def _load(address: Address) -> Snapshot:
    held = _snapshots.get(address.key_prefix)
    rows = sql.by_index(
        "board",
        mode=address.book.mode_id,
        season=address.season.slug,
        scope=address.scope,
        held_version=held.version if held else -1,
        max_players=MAX_PLAYERS,
    )
    board_id, version, members = rows[0] if rows else (None, 0, [])
    if held is None or held.version != version:
        held = Snapshot(address.book.ordering, board_id, version, members)
        _snapshots[address.key_prefix] = held
    return held


async def _load_all(addresses: list[Address]) -> list[Snapshot]:
    boards = {address.key_prefix: address for address in addresses}
    loaded = await _thread.run(lambda: {key: _load(board) for key, board in boards.items()})
    return [loaded[address.key_prefix] for address in addresses]


# However many readers there are, a process has one such query running.
snapshot_of = Batcher(_load_all, max_batch=256, max_waiting=5_000).submit
