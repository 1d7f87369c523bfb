"""Cuts from the ranking index in Redis."""

from functools import partial
from typing import Any, NoReturn

from boards.ranking import index
from boards.ranking.index import Layout
from boards.ranking.ordering import PAST, Ordering
from boards.reads import from_shards
from boards.reads.cuts import (
    After,
    Around,
    Ask,
    Before,
    Cut,
    FromPlace,
    FromRank,
    Players,
    RankFor,
    Spread,
)
from boards.reads.shards import Root, Shards, VersionGone
from boards.reads.summary import Summary
from foundation.monitoring.instruments import BOARD_READS
from foundation.stores.redis import Argument, Command, Script, pipeline

_READ = Script(__file__, "read")
_RAISE_FLOOR = Script(__file__, "raise_floor")

# One goes on learning the layout, and another if that is replaced or outruns the read.
ATTEMPTS = 4


class _Untrusted(Exception):
    """The index is missing, damaged, unchecked, or older than readers have seen."""


def _weight(ask: Ask | None) -> int:
    """A hundred friends keep Redis about as long as a dozen other reads."""
    if isinstance(ask, Spread):
        return 1 + (len(ask.percentiles) + len(ask.bounds)) // 16
    return 1 + len(ask.player_ids) // 8 if isinstance(ask, Players) else 1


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

    async def cut(
        self, ordering: Ordering, ask: Ask, held: Cut | None, database_run: bytes
    ) -> Cut | None:
        """None if the index cannot be trusted; `held` itself if that is still its version."""
        for _ in range(ATTEMPTS):
            try:
                if self._layout.is_split:
                    return await self._from_shards(ordering, ask, held, database_run)
                return await self._from_whole(ordering, ask, held, database_run)
            except VersionGone:
                continue
            except _Untrusted:
                break
        return None

    async def _from_whole(
        self, ordering: Ordering, ask: Ask, held: Cut | None, database_run: bytes
    ) -> Cut:
        layout = self._layout
        if held is not None and held.version >= self._newest:
            await self._call(layout, ordering, None, database_run)
            if held.version == self._newest:
                return held
        _, count, _, place, members, rank = await self._call(layout, ordering, ask, database_run)
        if isinstance(place, list):
            return Cut(self._newest, count, place, rank or place, members)
        places = range(place, place + len(members))
        ranks = ordering.ranks(members, place, rank) if rank else places
        return Cut(self._newest, count, places, ranks, members)

    async def _call(
        self, layout: Layout, ordering: Ordering, ask: Ask | None, database_run: bytes
    ) -> Any:
        weight = _weight(ask)
        BOARD_READS.counts[self._prefix] += weight
        reply, run = await pipeline.call_with_run(self._command(layout, ordering, ask), weight)
        if reply is None:
            raise _Untrusted
        if len(reply) == 1:
            self._move_to(reply[0])
        if layout.keeps_ties != (ordering.ranking == "dense"):
            raise _Untrusted
        self._trust(reply[0], reply[2], run, database_run)
        return reply

    async def _from_shards(
        self, ordering: Ordering, ask: Ask, held: Cut | None, database_run: bytes
    ) -> Cut:
        BOARD_READS.counts[self._prefix] += _weight(ask)
        layout, summary = self._layout, self._summary or Summary()
        self._summary = summary
        read_root = partial(self._root, layout, database_run)
        may_stand = held is not None and held.version >= self._newest
        if held and may_stand and held.version == (await read_root()).version:
            return held
        return await from_shards.cut(
            Shards(layout, self.key_length, read_root), ordering, ask, summary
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

    def _command(self, layout: Layout, ordering: Ordering, ask: Ask | None) -> Command:
        keys = [self._meta_key, layout.members_key]
        args: tuple[Argument, ...]
        match ask:
            case Around():
                keys.append(layout.bucket_key(ask.player_id))
                args = (b"around", ask.player_id, ask.radius)
            case FromRank():
                args = (b"rank", ask.rank, ask.limit)
            case FromPlace():
                args = (b"place", ask.place, ask.limit)
            case RankFor():
                args = (b"for", ask.sort_key + PAST)
            case Spread():
                args = (b"spread", len(ask.percentiles), *ask.percentiles, *ask.bounds)
            case None:
                args = (b"version",)
            case Players():
                keys.extend(map(layout.bucket_key, ask.player_ids))
                last_seen = map(ask.last_seen.get, ask.player_ids, ask.player_ids)
                args = (b"players", self.key_length, *last_seen)
            case After():
                args = (b"after", ask.position, ask.limit)
            case Before():
                args = (b"before", ask.position, ask.limit)
        if layout.keeps_ties:
            keys.append(layout.ties_key)
        tie_length = ordering.tie_length if ordering.shares_ranks else b""
        return _READ.command(keys, (layout.name, tie_length, *args))
