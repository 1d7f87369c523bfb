"""Where a read comes from, and how fresh it may claim to be."""

import contextlib
import time
from datetime import UTC, datetime

from cachetools import LRUCache
from redis import RedisError

from boards import signals
from boards.names import EPOCH
from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.reads import from_results, from_standings
from boards.reads.address import Address
from boards.reads.cuts import Ask, Cut
from boards.reads.from_index import IndexReader
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.redis import pipeline

FRESHNESS_KEPT_SECONDS = 0.1


class _LastSweep:
    def __init__(self) -> None:
        self._known = Freshness(EPOCH)
        self._fetched_at = 0.0

    async def get(self) -> Freshness:
        """An old answer claims less than it could, so keeping one is safe."""
        if time.monotonic() - self._fetched_at > FRESHNESS_KEPT_SECONDS:
            with contextlib.suppress(RedisError):
                if published := await pipeline.call((b"GET", freshness.KEY)):
                    self._known = freshness.decode(published)
            self._fetched_at = time.monotonic()
        return self._known


last_sweep = _LastSweep().get
_readers: LRUCache[bytes, IndexReader] = LRUCache(100_000)


async def read(address: Address, ask: Ask, held: Cut | None = None) -> tuple[Cut, datetime]:
    """A cut and its `asOf`. The time is taken first, so the cut is never older than it."""
    if not address.season.is_indexed:
        return await from_results.cut(address, ask, held), datetime.now(UTC)
    book = address.book
    swept = await last_sweep()
    as_of = swept.as_of(book.game_id, book.mode_id, address.season.slug, address.scope)
    reader = _readers.get(address.key_prefix)
    # A mode with no scores can still change its tiebreaks, and so the length of its keys.
    if reader is None or reader.key_length != book.ordering.key_length:
        reader = _readers[address.key_prefix] = IndexReader(
            address.key_prefix, book.ordering.key_length
        )
    try:
        cut = await reader.cut(ask, held, swept.database_run)
    except RedisError:
        cut = None
    return cut or await _from_standings(address, ask, reader), max(as_of, book.created_at)


async def _from_standings(address: Address, ask: Ask, reader: IndexReader) -> Cut:
    snapshot = await from_standings.snapshot_of(address)
    if snapshot.board_id is None:
        return snapshot.cut(ask)
    signals.index_doubted.send(None, board_id=snapshot.board_id)
    if not snapshot.too_large:
        seen = await reader.raise_floor(snapshot.version)
        if snapshot.version < seen:  # Another reader overtook this one, or PostgreSQL was restored.
            snapshot = await from_standings.snapshot_of(address)
            await reader.raise_floor(snapshot.version)
        if snapshot.version >= seen and not snapshot.too_large:
            return snapshot.cut(ask)
    detail = f"The index of {address.board_id} is being rebuilt. Ask again in a moment."
    raise Problem("board_rebuilding", detail)
