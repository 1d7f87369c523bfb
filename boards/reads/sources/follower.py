"""Reads in an install of several regions.

A follower has two streams from the owner, which lag apart. Each carries the owner's sweeps, and a
cut claims only what a sweep in its own stream found.
"""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache
from redis import RedisError

from boards import names
from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.reads.address import Address
from boards.reads.queries import BoardQuery, BoardSlice
from boards.reads.sources import standings
from foundation.http.problems import Problem
from foundation.regions import role, serving
from foundation.stores import redis

Found = tuple[BoardSlice, datetime]
Read = Callable[[Address, BoardQuery, BoardSlice | None], Awaitable[Found]]
# Also takes the database's run in which the index must have been checked.
CutIndex = Callable[[Address, BoardQuery, BoardSlice | None, bytes], Awaitable[BoardSlice | None]]

SWEEP_KEPT_SECONDS = 0.05
SHOWN_KEPT_SECONDS = 86_400

_NOTE_SHOWN = redis.Script(__file__, "note_shown", redis.common)
_NO_SWEEP = Freshness(names.EPOCH)
_decoded = functools.lru_cache(maxsize=4)(freshness.decode)


class _Taken(NamedTuple):
    board_slice: BoardSlice
    as_of: datetime
    # Any ID can be read, so nothing is kept of a board that has had no score.
    is_kept: bool = True


class RegionalReads:
    def __init__(self, read_alone: Read, cut_index: CutIndex) -> None:
        self._read_alone = read_alone
        self._cut_index = cut_index
        self._replica_sweep = (0.0, _NO_SWEEP)
        self._shown: LRUCache[bytes, int] = LRUCache(100_000)

    async def read(
        self, address: Address, query: BoardQuery, cached: BoardSlice | None = None
    ) -> Found:
        here = role.here()
        serving.check_in_touch(here)
        # Whatever the source, the mode, the season and any friends came from the database.
        vouched_at, look = here.vouched_at, here.last_look
        if look is None or look.freshness is None or not address.season.is_indexed:
            board_slice, as_of = await self._read_alone(address, query, cached)
            return board_slice, min(as_of, vouched_at)
        standby_sweep = _decoded(look.freshness)
        from_replica = functools.partial(self._from_replica, address, query, cached)
        from_standby = functools.partial(_from_standby, address, query, standby_sweep)
        if names.has_index(address.scope):
            found = await self._no_older_than_shown(address, from_replica)
            found = found or await self._no_older_than_shown(address, from_standby)
        else:  # One stream alone never goes back.
            found = await from_standby()
        if found:
            return found.board_slice, min(max(found.as_of, address.rulebook.created_at), vouched_at)
        detail = f"The index of {address.board_id} has yet to reach this region. Ask again."
        raise Problem("board_rebuilding", detail)

    async def _from_replica(
        self, address: Address, query: BoardQuery, cached: BoardSlice | None
    ) -> _Taken | None:
        try:
            fetched_at, swept = self._replica_sweep
            if (now := time.monotonic()) - fetched_at > SWEEP_KEPT_SECONDS:
                published = await redis.index.call((b"GET", freshness.KEY))
                swept = _decoded(published) if published else _NO_SWEEP
                self._replica_sweep = now, swept
            if serving.is_too_old(swept.swept_at):
                return None
            board_slice = await self._cut_index(address, query, cached, swept.database_run)
        except RedisError:
            return None
        return None if board_slice is None else _Taken(board_slice, _as_of(swept, address))

    async def _no_older_than_shown(
        self, address: Address, source: Callable[[], Awaitable[_Taken | None]]
    ) -> _Taken | None:
        found = await source()
        if (
            found is None
            or (shown := await self._note(address, found)) == found.board_slice.version
        ):
            return found
        # Perhaps another reader only overtook this one.
        if (found := await source()) is None or found.board_slice.version < shown:
            return None
        await self._note(address, found)
        return found

    async def _note(self, address: Address, taken: _Taken) -> int:
        """Gives the highest version that this region has shown, or without Redis, this process."""
        key, version = b"fr:shown:" + address.key_prefix, taken.board_slice.version
        with contextlib.suppress(RedisError):
            seconds = SHOWN_KEPT_SECONDS if taken.is_kept else 0
            version = int(await redis.common.call(_NOTE_SHOWN.command([key], [version, seconds])))
        version = max(version, self._shown.get(key, 0))
        if taken.is_kept:
            self._shown[key] = version
        return version


async def _from_standby(address: Address, query: BoardQuery, swept: Freshness) -> _Taken | None:
    snapshot = await standings.snapshot_of(address)
    if snapshot.too_large:
        return None
    return _Taken(snapshot.read(query), _as_of(swept, address), snapshot.board_id is not None)


def _as_of(swept: Freshness, address: Address) -> datetime:
    rulebook = address.rulebook
    return swept.as_of(rulebook.game_id, rulebook.mode_id, address.season.slug, address.scope)
