"""Cuts from PostgreSQL, for a board that has no usable index.

Standings have no index in rank order, which would double the cost of each write. A small board is
therefore loaded whole and then follows its outbox records, and a large one waits for its rebuild.
A scope that never has an index has no records either, and is loaded again at each version.
A large roster is therefore loaded on a thread of its own, and one past the limit is refused.
"""

import asyncio
import time
from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import msgspec
from cachetools import LRUCache

from boards import names
from boards.ranking.ordering import Ordering, weight
from boards.reads.address import Address
from boards.reads.queries import RankedList
from boards.rules.leagues import MAX_GROUP_SIZE
from foundation.http.problems import Problem
from foundation.stores.batching import Batcher, Overloaded
from foundation.stores.postgres import Statements, Threads, as_json

sql = Statements(__file__)

MAX_PLAYERS = 20_000
MAX_ROSTER_PLAYERS = 20_000
MAX_CACHED_MEMBERS = 500_000
MAX_RECORDS = 40
MEMBERS_PER_QUERY = 5_000
# For loading boards whole, in each batch. Those that find it spent are refused.
LOADING_SECONDS = 0.25

_decode_changes = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class RosterTooLarge(Problem):
    def __init__(self, address: Address) -> None:
        super().__init__(
            "state_conflict",
            f"{address.board_id} has over {MAX_ROSTER_PLAYERS:,} members, too many to read as a "
            "roster. Export it, or give a team of this size one of the mode's scopes as well.",
        )


class _State(NamedTuple):
    run_start: int
    board_id: int | None
    version: int | None
    player_count: int | None
    # The records since the version that is held.
    previous: list[int] | None
    versions: list[int] | None
    changes: list[bytes] | None


class Snapshot(RankedList):
    """It never changes, since readers cut it on another thread than the one that loads."""

    def __init__(
        self, ordering: Ordering, state: _State, version: int, members: list[bytes] | None
    ) -> None:
        self.board_id = state.board_id
        self.run_start = state.run_start
        self.stored_version = version
        self.version = max(version, state.run_start)
        self.too_large = members is None
        self.members = members or []
        self.player_count = len(self.members)
        self.ordering = ordering

    @cached_property
    def _by_player(self) -> dict[bytes, bytes]:
        return dict(zip(map(self.ordering.player_id, self.members), self.members, strict=True))

    def between(self, first: int, last: int) -> Sequence[bytes]:
        return self.members[first - 1 : last]

    def find(self, player_ids: Sequence[bytes]) -> list[tuple[int, bytes]]:
        found = filter(None, map(self._by_player.get, player_ids))
        return [(bisect_left(self.members, member) + 1, member) for member in found]

    def shared_ranks(self, places: Sequence[int]) -> Sequence[int]:
        ties = (self.ordering.tie(self.members[place - 1]) for place in places)
        counted = self._ties if self.ordering.ranking == "dense" else self.members
        return [bisect_left(counted, tie) + 1 for tie in ties]

    @cached_property
    def _ties(self) -> list[bytes]:
        return list(dict.fromkeys(map(self.ordering.tie, self.members)))

    def moved_to(self, state: _State) -> "Snapshot | None":
        """None if the records do not lead from this version to that one."""
        if self.too_large or (self.board_id, self.run_start) != state[1::-1]:
            return None
        chain = [self.stored_version, *(state.versions or [])]
        if chain != [*(state.previous or []), state.version]:
            return None
        if not state.changes:
            return self
        members, by_player = self.members.copy(), self._by_player.copy()
        for record in state.changes:
            for player, member in _decode_changes(record).items():
                if old := by_player.pop(player.encode(), None):
                    del members[bisect_left(members, old)]
                if member:
                    by_player[player.encode()] = member
                    insort(members, member)
        moved = Snapshot(self.ordering, state, chain[-1], members)
        moved._by_player = by_player
        return moved if moved.player_count == state.player_count else None


class _Loader:
    """However many readers there are, it has one query running, at most half of the time."""

    def __init__(self, name: str, most_players: Callable[[str], int]) -> None:
        """`most_players` takes a scope."""
        self._most_players = most_players
        self._thread = Threads(name, 1)
        self._rested_at = 0.0
        self.snapshots: LRUCache[bytes, Snapshot] = LRUCache(
            MAX_CACHED_MEMBERS, getsizeof=lambda snapshot: 20 + weight(snapshot.members)
        )
        self.submit = Batcher(self._send, max_batch=1_000, max_waiting=3_000).submit

    async def _send(self, addresses: list[Address]) -> list[Snapshot | Exception]:
        await asyncio.sleep(self._rested_at - time.monotonic())
        started = time.monotonic()
        loaded = await self._thread.run(self._load, {each.key_prefix: each for each in addresses})
        ended = time.monotonic()
        self._rested_at = ended + min(ended - started, LOADING_SECONDS)
        return [loaded.get(address.key_prefix) or Overloaded() for address in addresses]

    def _load(self, boards: dict[bytes, Address]) -> dict[bytes, Snapshot]:
        """One query finds what has changed in all of them."""
        cached = {key: self.snapshots.get(key) for key in boards}
        asked = [
            {
                "mode": address.rulebook.mode_id,
                "season": address.season.slug,
                "scope": address.scope,
                "held": old.stored_version if old and not old.too_large else None,
            }
            for address, old in zip(boards.values(), cached.values(), strict=True)
        ]
        states = map(
            _State._make, sql.by_index("changes", boards=as_json(asked), max_records=MAX_RECORDS)
        )
        loaded, outdated = {}, {}
        for (key, old), state in zip(cached.items(), states, strict=True):
            ordering = boards[key].rulebook.ordering
            if state.version is None:
                loaded[key] = Snapshot(ordering, state, 0, [])
            elif (state.player_count or 0) > self._most_players(boards[key].scope):
                loaded[key] = Snapshot(ordering, state, state.version, None)
            elif moved := old and old.moved_to(state):
                loaded[key] = self.snapshots[key] = moved
            else:
                outdated[key] = state
        return loaded | self._load_whole(boards, outdated)

    def _load_whole(
        self, boards: dict[bytes, Address], states: dict[bytes, _State]
    ) -> dict[bytes, Snapshot]:
        """Small boards share a query."""
        deadline = time.monotonic() + LOADING_SECONDS
        waiting, loaded = list(states)[::-1], {}
        while waiting and time.monotonic() < deadline:
            keys, size = {}, 0
            while waiting and size < MEMBERS_PER_QUERY:
                key = waiting.pop()
                keys[states[key].board_id] = key
                size += states[key].player_count or 0
            for board_id, version, members in sql.by_index("members", boards=as_json(list(keys))):
                key = keys[board_id]
                ordering = boards[key].rulebook.ordering
                loaded[key] = Snapshot(ordering, states[key], version, sorted(members))
                with suppress(ValueError):  # Too large to keep.
                    self.snapshots[key] = loaded[key]
        return loaded


_shared = _Loader(
    "standings", lambda scope: MAX_PLAYERS if names.has_index(scope) else MAX_GROUP_SIZE
)
_large_rosters = _Loader("rosters", lambda _: MAX_ROSTER_PLAYERS)


async def snapshot_of(address: Address) -> Snapshot:
    """Only that of a board with an index can be `too_large`."""
    snapshot = await _shared.submit(address)
    if snapshot.too_large and not names.has_index(address.scope):
        snapshot = await _large_rosters.submit(address)
        if snapshot.too_large:
            raise RosterTooLarge(address)
    return snapshot
