"""Cuts from the ranking index in Redis."""

from functools import partial
from typing import Any, NoReturn

from boards.ranking import index
from boards.ranking.index import Layout
from boards.ranking.ordering import PAST, Ordering
from boards.reads.queries import (
    After,
    Around,
    Before,
    BoardQuery,
    BoardSlice,
    FromPlace,
    FromRank,
    OfPlayers,
    Percentiles,
    RankFor,
)
from boards.reads.sources import shards
from boards.reads.sources.rank_estimates import Summary
from boards.reads.sources.shard_reader import Root, Shards, VersionGone
from foundation.monitoring.instruments import BOARD_READS
from foundation.stores.redis import Argument, Command, Script, pipeline

_READ = Script(__file__, "read")
_RAISE_FLOOR = Script(__file__, "raise_floor")

# One goes on learning the layout, and another if that is replaced or outruns the read.
ATTEMPTS = 4


class _Untrusted(Exception):
    """The index is missing, damaged, unchecked, or older than readers have seen."""


def _weight(query: BoardQuery | None) -> int:
    """A hundred friends keep Redis about as long as a dozen other reads."""
    if isinstance(query, Percentiles):
        return 1 + (len(query.percentiles) + len(query.bounds)) // 16
    return 1 + len(query.player_ids) // 8 if isinstance(query, OfPlayers) else 1


class IndexReader:
    """One board's index, as this process last saw it."""

    def __init__(self, key_prefix: bytes, key_length: int) -> None:
        self.key_length = key_length
        self._prefix = key_prefix
        self._meta_key = index.meta_key(key_prefix)
        self._layout = Layout.unknown(key_prefix)
        self._summary: Summary | None = None
        # The newest version known to have been served from PostgreSQL, which runs ahead of the
        # index. It is also kept here, for when Redis could not be told of it.
        self.floor = 0
        self._newest = 0

    async def read(
        self, ordering: Ordering, query: BoardQuery, cached: BoardSlice | None, database_run: bytes
    ) -> BoardSlice | None:
        """None if the index cannot be trusted; `held` itself if that is still its version."""
        for _ in range(ATTEMPTS):
            try:
                if self._layout.is_split:
                    return await self._from_shards(ordering, query, cached, database_run)
                return await self._from_whole(ordering, query, cached, database_run)
            except VersionGone:
                continue
            except _Untrusted:
                break
        return None

    async def _from_whole(
        self, ordering: Ordering, query: BoardQuery, cached: BoardSlice | None, database_run: bytes
    ) -> BoardSlice:
        layout = self._layout
        if cached is not None and cached.version >= self._newest:
            await self._call(layout, ordering, None, database_run)
            if cached.version == self._newest:
                return cached
        _, count, _, place, members, rank = await self._call(layout, ordering, query, database_run)
        if isinstance(place, list):
            return BoardSlice(self._newest, count, place, rank or place, members)
        places = range(place, place + len(members))
        ranks = ordering.ranks(members, place, rank) if rank else places
        return BoardSlice(self._newest, count, places, ranks, members)

    async def _call(
        self, layout: Layout, ordering: Ordering, query: BoardQuery | None, database_run: bytes
    ) -> Any:
        weight = _weight(query)
        BOARD_READS.counts[self._prefix] += weight
        reply, run = await pipeline.call_with_run(self._command(layout, ordering, query), weight)
        if reply is None:
            raise _Untrusted
        if len(reply) == 1:
            self._move_to(reply[0])
        if layout.keeps_ties != (ordering.ranking == "dense"):
            raise _Untrusted
        self._trust(reply[0], reply[2], run, database_run)
        return reply

    async def _from_shards(
        self, ordering: Ordering, query: BoardQuery, cached: BoardSlice | None, database_run: bytes
    ) -> BoardSlice:
        BOARD_READS.counts[self._prefix] += _weight(query)
        layout, summary = self._layout, self._summary or Summary()
        self._summary = summary
        read_root = partial(self._root, layout, database_run)
        may_stand = cached is not None and cached.version >= self._newest
        if cached and may_stand and cached.version == (await read_root()).version:
            return cached
        return await shards.read(
            Shards(layout, self.key_length, read_root), ordering, query, summary
        )

    async def _root(self, layout: Layout, database_run: bytes) -> Root:
        fields = (b"layout", b"run", b"dirty", b"version", b"count", b"floor", b"moves")
        reply, run = await pipeline.call_with_run((b"HMGET", self._meta_key, *fields))
        name, checked_in, dirty, *numbers = reply
        if not name or dirty or not all(each is None or each.isdigit() for each in numbers):
            raise _Untrusted
        version, count, floor, moves = (int(each or 0) for each in numbers)
        if version < floor:
            raise _Untrusted
        if name != layout.name:
            self._move_to(name)
        self._trust(version, checked_in, run, database_run)
        return Root(version, self._newest, count, moves)

    def _move_to(self, name: bytes) -> NoReturn:
        if not index.LAYOUT_NAME.fullmatch(name):
            raise _Untrusted
        if name != self._layout.name:
            self._layout, self._summary = Layout(self._prefix, name), None
        raise VersionGone

    def _trust(
        self, stored: bytes | int, checked_in: bytes | None, run: bytes, database_run: bytes
    ) -> None:
        if not checked_in or not checked_in.startswith(run + database_run):
            raise _Untrusted
        run_start = int(checked_in[len(run) :])
        if (version := max(int(stored), run_start)) < self.floor:
            raise _Untrusted
        self._newest = version

    @property
    def highest_seen(self) -> int:
        return max(self.floor, self._newest)

    async def raise_shared_floor(self, stored_version: int, run_start: int) -> int:
        """Tell Redis of a version from PostgreSQL, and give the highest that it knew before."""
        command = _RAISE_FLOOR.command([self._meta_key], [stored_version, run_start])
        return int(await pipeline.call(command))

    def _command(self, layout: Layout, ordering: Ordering, query: BoardQuery | None) -> Command:
        keys = [self._meta_key, layout.members_key]
        args: tuple[Argument, ...]
        match query:
            case Around():
                keys.append(layout.bucket_key(query.player_id))
                args = (b"around", query.player_id, query.radius)
            case FromRank():
                args = (b"rank", query.rank, query.limit)
            case FromPlace():
                args = (b"place", query.place, query.limit)
            case RankFor():
                args = (b"for", query.sort_key + PAST)
            case Percentiles():
                args = (b"spread", len(query.percentiles), *query.percentiles, *query.bounds)
            case None:
                args = (b"version",)
            case OfPlayers():
                keys.extend(map(layout.bucket_key, query.player_ids))
                last_seen = map(query.last_seen.get, query.player_ids, query.player_ids)
                args = (b"players", self.key_length, *last_seen)
            case After():
                args = (b"after", query.position, query.limit)
            case Before():
                args = (b"before", query.position, query.limit)
        if layout.keeps_ties:
            keys.append(layout.ties_key)
        tie_length = ordering.tie_length if ordering.shares_ranks else b""
        return _READ.command(keys, (layout.name, tie_length, *args))
