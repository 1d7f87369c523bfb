"""Reads from the standings in place of an index that cannot be used, and asks for its repair.

The standings run a little ahead of the index. So each version that is served from them becomes the
board's *minimum version*: no web process serves the index again until it has caught up that far.
"""

from redis import RedisError

from boards import wakeups
from boards.catalog import catalog
from boards.ranking import index
from boards.reads.address import Address
from boards.reads.queries import BoardQuery, BoardSlice, DatedSlice
from boards.reads.sources.last_sweep import as_of_by, last_sweep
from boards.reads.sources.redis_index import reader_of
from boards.reads.sources.standings import Snapshot, snapshot_of
from foundation.stores import redis
from foundation.stores.batching import Batcher
from foundation.stores.postgres import Statements, as_json, lookups
from foundation.stores.redis import Script

sql = Statements(__file__)

MIN_VERSIONS_CHANNEL = "flowrank_min_versions"
_RAISE_MIN_VERSION = Script(__file__, "raise_min_version")


async def read(address: Address, query: BoardQuery, cached: BoardSlice | None) -> DatedSlice | None:
    # The index has just been tried. If Redis hangs, fetching the sweep again would only add a wait.
    as_of = as_of_by(last_sweep.known, address)
    # Another reader may be given a newer version while this one loads, so it tries twice.
    for _ in range(2):
        snapshot = await snapshot_of(address)
        if snapshot.board_id is None:  # It has had no score, so it has no index to repair.
            return await snapshot.read(query), as_of
        if snapshot.too_large:
            wakeups.after_unusable_index(snapshot.board_id)
            break
        if await _raise_min_version(address, snapshot) <= snapshot.version:
            return await snapshot.read(query), as_of
    return None


async def _raise_min_version(address: Address, snapshot: Snapshot) -> int:
    """Returns the highest version that any reader may have been given before."""
    assert snapshot.board_id is not None
    reader = reader_of(address.key_prefix)
    seen = max(reader.newest, reader.min_version)
    command = _RAISE_MIN_VERSION.command(
        [index.meta_key(address.key_prefix)], [snapshot.stored_version, snapshot.run_start]
    )
    try:
        seen = max(seen, int(await redis.index.call(command)))
        wakeups.after_unusable_index(snapshot.board_id)
    except RedisError:
        if snapshot.version > reader.min_version:
            await _notifications.submit(f"{snapshot.version} {address.key_prefix.decode()}")
    reader.refuse_below(snapshot.version)
    return seen


def _notify(messages: list[str]) -> list[None]:
    sql("notify", channel=MIN_VERSIONS_CHANNEL, messages=as_json(set(messages)))
    return [None] * len(messages)


def _on_notification(message: str) -> None:
    version, key_prefix = message.split(" ", 1)
    reader_of(key_prefix.encode()).refuse_below(int(version))


# Without Redis, a minimum version reaches the other web processes through PostgreSQL.
_notifications = Batcher[str, None](
    lambda messages: lookups.run(_notify, messages), max_batch=1_000, max_waiting=5_000
)
catalog.hear(MIN_VERSIONS_CHANNEL, _on_notification)
