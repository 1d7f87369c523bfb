"""Where a read comes from, and how fresh it may claim to be."""

import contextlib
import functools
import time
from datetime import UTC, datetime

from django.conf import settings
from redis import RedisError

from boards import wakeups
from boards.catalog import catalog
from boards.names import EPOCH
from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.reads.address import Address
from boards.reads.queries import BoardQuery, BoardSlice
from boards.reads.sources import final_results, standings
from boards.reads.sources.follower import RegionalReads
from boards.reads.sources.redis_index import IndexReader
from boards.reads.sources.standings import Snapshot
from foundation.http.problems import Problem
from foundation.regions import role, serving
from foundation.stores.batching import Batcher, Overloaded
from foundation.stores.postgres import DATABASE_DOWN, Statements, as_json, lookups
from foundation.stores.redis import common

sql = Statements(__file__)

FRESHNESS_KEPT_SECONDS = 0.1
FLOORS_CHANNEL = "flowrank_floors"


class _LastSweep:
    def __init__(self) -> None:
        self._known = Freshness(EPOCH)
        self._fetched_at = 0.0

    async def get(self) -> Freshness:
        """An old answer claims less than it could, so keeping one is safe."""
        if time.monotonic() - self._fetched_at > FRESHNESS_KEPT_SECONDS:
            with contextlib.suppress(RedisError):
                if published := await common.call((b"GET", freshness.KEY)):
                    self._known = freshness.decode(published)
            self._fetched_at = time.monotonic()
        return self._known


last_sweep = _LastSweep().get


async def _read_alone(
    address: Address, query: BoardQuery, cached: BoardSlice | None = None
) -> tuple[BoardSlice, datetime]:
    """A cut and its `asOf`. The time is taken first, so the cut is never older than it."""
    if not address.season.is_indexed:
        return await final_results.read(address, query, cached), datetime.now(UTC)
    rulebook = address.rulebook
    swept = await last_sweep()
    as_of = swept.as_of(rulebook.game_id, rulebook.mode_id, address.season.slug, address.scope)
    if not address.kind.has_index:
        return (await standings.snapshot_of(address)).read(query), max(as_of, rulebook.created_at)
    reader = _reader(address.key_prefix, rulebook.ordering.key_length)
    if not reader.highest_seen and datetime.now(UTC) - as_of > freshness.STALE_AFTER:
        await _learn_floor(address, reader)
    try:
        board_slice = await reader.read(rulebook.ordering, query, cached, swept.database_run)
    except RedisError:
        board_slice = None
    return board_slice or await _from_standings(address, query, reader), max(
        as_of, rulebook.created_at
    )


async def _from_index(
    address: Address, query: BoardQuery, cached: BoardSlice | None, run: bytes
) -> BoardSlice | None:
    ordering = address.rulebook.ordering
    return await _reader(address.key_prefix, ordering.key_length).read(ordering, query, cached, run)


read = RegionalReads(_read_alone, _from_index).read if settings.REGION else _read_alone


def database_as_of(now: datetime) -> datetime:
    """What a query that is about to be sent may claim of final results."""
    if not settings.REGION:
        return now
    serving.check_in_touch(here := role.here())
    return min(now, here.vouched_at)


# A mode with no scores can still change its tiebreaks, and so the length of its keys.
_reader = functools.lru_cache(maxsize=100_000)(IndexReader)


async def _learn_floor(address: Address, reader: IndexReader) -> None:
    """Before this process began to listen, others may have served past an index that is behind."""
    with contextlib.suppress(Overloaded, *DATABASE_DOWN):
        snapshot = await standings.snapshot_of(address)
        if not snapshot.too_large:
            reader.floor = max(reader.floor, snapshot.version)


async def _from_standings(address: Address, query: BoardQuery, reader: IndexReader) -> BoardSlice:
    # Twice, as another reader may overtake this one.
    for _ in range(2):
        snapshot = await standings.snapshot_of(address)
        if snapshot.board_id is None:
            return snapshot.read(query)
        if snapshot.too_large:
            wakeups.after_unusable_index(snapshot.board_id)
            break
        if await _raise_floor(address, reader, snapshot) <= snapshot.version:
            return snapshot.read(query)
    detail = f"The index of {address.board_id} is being rebuilt. Ask again in a moment."
    raise Problem("board_rebuilding", detail)


async def _raise_floor(address: Address, reader: IndexReader, snapshot: Snapshot) -> int:
    """Keep every process from serving an older version. Gives the highest that was seen before."""
    seen = reader.highest_seen
    try:
        seen = max(
            seen, await reader.raise_shared_floor(snapshot.stored_version, snapshot.run_start)
        )
        wakeups.after_unusable_index(snapshot.board_id)
    except RedisError:
        if snapshot.version > reader.floor:
            await _tell_others(
                f"{snapshot.version} {reader.key_length} {address.key_prefix.decode()}"
            )
    reader.floor = max(reader.floor, snapshot.version)
    return seen


def _tell(floors: list[str]) -> list[None]:
    sql("tell", channel=FLOORS_CHANNEL, floors=as_json(set(floors)))
    return [None] * len(floors)


def _on_told(floor: str) -> None:
    version, key_length, key_prefix = floor.split(" ", 2)
    reader = _reader(key_prefix.encode(), int(key_length))
    reader.floor = max(reader.floor, int(version))


# Without Redis, a floor goes to the other web processes through PostgreSQL.
_tell_others = Batcher[str, None](
    lambda floors: lookups.run(_tell, floors), max_batch=1_000, max_waiting=5_000
).submit
catalog.hear(FLOORS_CHANNEL, _on_told)
