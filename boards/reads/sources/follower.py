"""Reads in a region that follows the owner: from its Redis replica, or from its standby database.

The two lag behind the owner by different amounts. Each receives the owner's sweeps along with its
data, so a slice takes its `asOf` from the sweep in the store that it came from. A region also notes
the newest version that it has shown, so that a switch between the two never goes backwards.
"""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache
from redis import RedisError

from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.reads.address import Address
from boards.reads.queries import BoardQuery, BoardSlice, DatedSlice
from boards.reads.sources import redis_index, standings, summarized
from boards.reads.sources.last_sweep import NO_SWEEP, as_of_by
from foundation.regions import role, serving
from foundation.stores import redis

SWEEP_KEPT_SECONDS = 0.05
SHOWN_KEPT_SECONDS = 86_400

_NOTE_SHOWN = redis.Script(__file__, "note_shown", redis.common)
_decode_sweep = functools.lru_cache(maxsize=4)(freshness.decode)
_shown_here: LRUCache[bytes, int] = LRUCache(100_000)  # Used while Redis is out of reach.
_replica_sweep, _replica_sweep_fetched_at = NO_SWEEP, 0.0


class _Candidate(NamedTuple):
    board_slice: BoardSlice
    as_of: datetime
    # Anyone can make up a board ID, so no version is noted for a board that has had no score.
    has_scores: bool = True


def is_following() -> bool:
    return _standby_sweep() is not NO_SWEEP


async def read_replica(
    address: Address, query: BoardQuery, cached: BoardSlice | None
) -> DatedSlice | None:
    async def attempt() -> _Candidate | None:
        sweep = await _fetch_replica_sweep()
        if serving.is_too_old(sweep.swept_at):
            return None
        reader = redis_index.reader_of(address.key_prefix)
        found = await reader.read(address.rulebook.ordering, query, cached, sweep.database_run)
        return None if found is None else _Candidate(found, as_of_by(sweep, address))

    return await _no_older_than_shown(address, attempt)


async def read_standby(
    address: Address, query: BoardQuery, cached: BoardSlice | None
) -> DatedSlice | None:
    async def attempt() -> _Candidate | None:
        as_of = as_of_by(_standby_sweep(), address)
        snapshot = await standings.snapshot_of(address)
        if snapshot.too_large:
            found = await summarized.read(address, snapshot.board_id or 0, query, _standby_sweep())
            return found and _Candidate(found.slice, found.as_of)
        whole = await standings.read_from(snapshot, address, query, _standby_sweep())
        return _Candidate(whole, as_of, snapshot.board_id is not None)

    if address.kind.has_index:
        return await _no_older_than_shown(address, attempt)
    # A board with no index is only ever read from the standby, so it cannot go backwards.
    found = await attempt()
    return found and (found.board_slice, found.as_of)


def _standby_sweep() -> Freshness:
    state = role.here().last_state
    return NO_SWEEP if state is None or state.freshness is None else _decode_sweep(state.freshness)


async def _fetch_replica_sweep() -> Freshness:
    global _replica_sweep, _replica_sweep_fetched_at
    if (now := time.monotonic()) - _replica_sweep_fetched_at > SWEEP_KEPT_SECONDS:
        try:
            published = await redis.index.call((b"GET", freshness.KEY))
        except RedisError:
            return NO_SWEEP
        _replica_sweep = _decode_sweep(published) if published else NO_SWEEP
        _replica_sweep_fetched_at = now
    return _replica_sweep


async def _no_older_than_shown(
    address: Address, attempt: Callable[[], Awaitable[_Candidate | None]]
) -> DatedSlice | None:
    if (found := await attempt()) is None:
        return None
    if (shown := await _note_shown(address, found)) > found.board_slice.version:
        # The store may not be behind at all, if another reader only overtook this one.
        if (found := await attempt()) is None or found.board_slice.version < shown:
            return None
        await _note_shown(address, found)
    return found.board_slice, found.as_of


async def _note_shown(address: Address, found: _Candidate) -> int:
    """Returns the highest version that this region has shown, counting this one."""
    key, version = b"fr:shown:" + address.key_prefix, found.board_slice.version
    with contextlib.suppress(RedisError):
        seconds = SHOWN_KEPT_SECONDS if found.has_scores else 0
        version = int(await redis.common.call(_NOTE_SHOWN.command([key], [version, seconds])))
    version = max(version, _shown_here.get(key, 0))
    if found.has_scores:
        _shown_here[key] = version
    return version
