"""Calls to the shards of a split index, with every answer brought to one version.

The root names a version that every shard has reached. A shard that has gone further also says what
it has changed since, and those changes are undone here. A version means the same on any server that
holds it, so only the root has to be checked for being current.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from boards.ranking.index import Layout, Shard
from foundation.stores import redis
from foundation.stores.redis import Argument, Script

_READ_SHARD = Script(__file__, "read_shard")


class VersionGone(Exception):
    """A shard cannot answer for the root's version, or the root belongs to another layout."""


class RootMeta(NamedTuple):
    stored_version: int
    version: int  # What readers are told. It is never below the start of PostgreSQL's run.
    player_count: int
    moves: int


class Undo:
    """The members that a shard has lost and gained since a version, each list in order."""

    def __init__(self, changes: list[bytes]) -> None:
        lost: set[bytes] = set()
        gained: set[bytes] = set()
        for member, is_new in zip(changes, (False, True) * (len(changes) // 2), strict=True):
            opposite, same = (lost, gained) if is_new else (gained, lost)
            if member in opposite:
                opposite.remove(member)
            elif member:
                same.add(member)
        self.lost, self.gained = sorted(lost), sorted(gained)

    def count(self, now: int, bound: bytes | None = None) -> int:
        """Turns a count of the members before a bound, or of all, into what it was then."""
        if bound is None:
            return now + len(self.lost) - len(self.gained)
        return now + bisect_left(self.lost, bound) - bisect_left(self.gained, bound)

    def members(self, now: list[bytes]) -> list[bytes]:
        """These members without the gained ones and with all the lost ones, in order."""
        if not (self.lost or self.gained):
            return now
        return sorted(set(now).difference(self.gained).union(self.lost))


NOTHING_TO_UNDO = Undo([])


class ShardCall(NamedTuple):
    shard: Shard
    args: Sequence[Argument]
    bucket_keys: Sequence[bytes] = ()


class ShardCaller:
    """Makes the calls of one read. Each gives the script's answer and the `Undo` to apply to it."""

    root: RootMeta  # Known from the first answer on.

    def __init__(self, layout: Layout, read_root: Callable[[], Awaitable[RootMeta]]) -> None:
        self.layout = layout
        self._read_root: Callable[[], Awaitable[RootMeta]] | None = read_root
        self._sizes: dict[Shard, int] = {}

    @property
    def has_root(self) -> bool:
        return self._read_root is None

    async def sizes(self) -> list[int]:
        if len(self._sizes) < self.layout.shard_count:
            await self.send_to_all(b"before")
        return [self._sizes[shard] for shard in self.layout.shards]

    async def send_to_all(self, *args: Argument) -> list[tuple[Undo, Any]]:
        answers = await self.send([ShardCall(shard, args) for shard in self.layout.shards])
        if sum(self._sizes.values()) != self.root.player_count:
            raise VersionGone
        return answers

    async def send(self, calls: list[ShardCall]) -> list[tuple[Undo, Any]]:
        """Takes one round trip.

        The first calls go out together with the read of the root, so they cannot name its version.
        The few shards that turn out to be at another version are called again.
        """
        read_root, self._read_root = self._read_root, None
        if read_root is None:
            replies = [None] * len(calls)
        else:
            reading = asyncio.ensure_future(read_root())  # Started first, to share their batch.
            sent = [_send(call, b"") for call in calls]
            self.root, *answered = await asyncio.gather(reading, *sent)
            wanted = b"%d" % self.root.stored_version
            replies = [reply if reply and reply[0] == wanted else None for reply, _ in answered]
        if unanswered := [at for at, reply in enumerate(replies) if reply is None]:
            sent = [_send(calls[at], self.root.stored_version) for at in unanswered]
            for at, (reply, _) in zip(unanswered, await asyncio.gather(*sent), strict=True):
                replies[at] = reply
        return list(map(self._parse, calls, replies))

    def _parse(self, call: ShardCall, reply: Any) -> tuple[Undo, Any]:
        if reply is None:
            raise VersionGone
        _, size, changes, answer = reply
        undo = Undo(changes) if changes else NOTHING_TO_UNDO
        self._sizes[call.shard] = undo.count(size)
        return undo, answer


def _send(call: ShardCall, version: Argument) -> Awaitable[Any]:
    shard, args, bucket_keys = call
    keys = (shard.meta_key, shard.members_key, shard.undo_key, *bucket_keys)
    command = _READ_SHARD.command(keys, (version, *args))
    return redis.index.call_with_run(command, 1 + len(args) // 16)
