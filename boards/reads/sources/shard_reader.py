"""The shards of a split index, all seen at one version.

The root names a version that every shard has reached. One that has gone further also tells what it
has changed since, and that is undone here. A version means the same on any server that holds it,
so only the root needs to be trusted for being current.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain
from math import isqrt
from typing import Any, NamedTuple

from boards.ranking.index import Layout, Shard
from boards.ranking.ordering import player_id_in
from foundation.stores.redis import Argument, Script, pipeline

_READ_SHARD = Script(__file__, "read_shard")

# Keeps each script to about a millisecond.
ITEMS_PER_SCRIPT = 400
# So many entries are sooner read and passed over than searched for.
PASSED_OVER = 200


class VersionGone(Exception):
    """A shard cannot answer for the root's version, or the root is not that of these shards."""


class Root(NamedTuple):
    stored_version: int
    version: int  # As readers are told it.
    player_count: int
    moves: int


class Undo:
    """The members that a shard has lost and gained since a version, each in order."""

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
        """How many there were before the bound, or in all, where there are `now` so many."""
        if bound is None:
            return now + len(self.lost) - len(self.gained)
        return now + bisect_left(self.lost, bound) - bisect_left(self.gained, bound)

    def members(self, now: list[bytes]) -> list[bytes]:
        """What is left of these, with all that were lost, in order."""
        if not (self.lost or self.gained):
            return now
        return sorted(set(now).difference(self.gained).union(self.lost))


_NOTHING_TO_UNDO = Undo([])


class _Question(NamedTuple):
    shard: Shard
    args: Sequence[Argument]
    bucket_keys: Sequence[bytes] = ()


class _Edge(NamedTuple):
    bound: bytes
    ahead: Sequence[int]  # On each shard.


class Shards:
    """For one read. A *bound* is any bytes, and lies just before the members that start so.

    Bounds go to every shard, so an entry's is its position: a whole member may be 2 KiB.
    """

    root: Root  # Known from the first answer on.

    def __init__(
        self, layout: Layout, key_length: int, read_root: Callable[[], Awaitable[Root]]
    ) -> None:
        self.layout = layout
        self._key_length = key_length
        self._read_root: Callable[[], Awaitable[Root]] | None = read_root
        self._sizes: dict[Shard, int] = {}

    async def members_of(self, player_ids: Sequence[bytes]) -> dict[bytes, bytes]:
        """By player ID, of those who are ranked."""
        layout, found = self.layout, {}
        questions = [
            _Question(shard, (b"members", *part), list(map(layout.bucket_key, part)))
            for shard, own in layout.deal(player_ids, player_ids).items()
            for part in _in_parts(own)
        ]
        for undo, members in await self._ask(questions):
            for member in undo.members(list(filter(None, members))):
                found[player_id_in(member, self._key_length)] = member
        return {each: found[each] for each in player_ids if each in found}

    async def count_before(self, bounds: Sequence[bytes]) -> list[int]:
        return [sum(edge.ahead) for edge in await self._edges(bounds)]

    async def beside(self, bound: bytes, back: int, on: int) -> tuple[int, list[bytes]]:
        """So many members before the bound and so many after, and the place of the first."""
        share = self._likely_share
        found = await self._beside(bound, back, on, share(back), share(on))
        found = found or await self._beside(bound, back, on, back, on)
        assert found is not None
        return found

    async def from_place(self, place: int, limit: int) -> list[bytes]:
        bound, ahead = await self._shortly_before(place)
        if ahead is None:
            return []
        skipped = place - 1 - ahead
        return (await self.beside(bound, 0, skipped + limit))[1][skipped:]

    async def sizes(self) -> list[int]:
        if len(self._sizes) < self.layout.shard_count:
            await self._ask_all(b"before")
        return [self._sizes[shard] for shard in self.layout.shards]

    async def landmarks(self, shard: int, bound: bytes, offsets: Sequence[int]) -> list[bytes]:
        """Bounds that lie about so many of one shard's members past another bound."""
        asked = self.layout.shards[shard]
        questions = [_Question(asked, (b"onward", bound, *part)) for part in _in_parts(offsets)]
        length = self._key_length
        return [
            b"%b%b\0" % (member[:length], player_id_in(member, length))
            for _, members in await self._ask(questions)
            for member in members
        ]

    def _likely_share(self, wanted: int) -> int:
        """One shard has more of so many neighbours about once in a thousand times."""
        mean = wanted // self.layout.shard_count
        return min(wanted, mean + 3 * isqrt(mean) + 5)

    async def _beside(
        self, bound: bytes, back: int, on: int, back_each: int, on_each: int
    ) -> tuple[int, list[bytes]] | None:
        """None if a shard may have more to give than each was asked for."""
        ahead, earlier, later = 0, [], []
        for undo, (count, now) in await self._ask_all(b"beside", bound, back_each, on_each):
            ahead += undo.count(count, bound)
            members = undo.members(now)
            split = bisect_left(members, bound)
            earlier.append(members[:split][::-1][:back_each])
            later.append(members[split : split + on_each])
        before = _nearest(earlier, back, back_each, reverse=True)
        after = _nearest(later, on, on_each, reverse=False)
        if before is None or after is None:
            return None
        return ahead - len(before) + 1, before[::-1] + after

    async def _shortly_before(self, place: int) -> tuple[bytes, int | None]:
        """A bound, and how many are ahead of it: fewer than `place`. None if nobody is there.

        Each shard is a fair sample of the board, so two landmarks about the likely spot mostly
        enclose it, and take the span to its square root. A third halves it whatever happens.
        """
        if place <= PASSED_OVER:
            return b"", 0
        low, high = _Edge(b"", [0] * self.layout.shard_count), await self.sizes()
        if place > sum(high):
            return b"", None
        span = sum(high) + 1
        while (left := place - 1 - sum(low.ahead)) > PASSED_OVER:
            widths = [stop - start for start, stop in zip(low.ahead, high, strict=True)]
            if sum(widths) >= span:  # Landmarks are of the present, and later changes hide these.
                break
            span, width = sum(widths), max(widths)
            likely, doubt = left * width // span, isqrt(width)
            offsets = [max(likely - doubt, 0), min(likely + doubt, width - 1), width // 2]
            marks = await self.landmarks(widths.index(width), low.bound, offsets)
            for edge in await self._edges(marks):
                if sum(low.ahead) < sum(edge.ahead) < place:
                    low = edge
                elif place <= sum(edge.ahead) < sum(high):
                    high = list(edge.ahead)
        return low.bound, sum(low.ahead)

    async def _edges(self, bounds: Sequence[bytes]) -> list[_Edge]:
        edges: list[_Edge] = []
        for part in _in_parts(bounds):
            by_shard = [
                counts if undo is _NOTHING_TO_UNDO else list(map(undo.count, counts, part))
                for undo, counts in await self._ask_all(b"before", *part)
            ]
            edges += map(_Edge, part, zip(*by_shard, strict=True))
        return edges

    async def _ask_all(self, *args: Argument) -> list[tuple[Undo, Any]]:
        answers = await self._ask([_Question(shard, args) for shard in self.layout.shards])
        if sum(self._sizes.values()) != self.root.player_count:
            raise VersionGone
        return answers

    async def _ask(self, questions: list[_Question]) -> list[tuple[Undo, Any]]:
        """One round trip. The first also reads the root, and mostly finds the shards level."""
        read_root, self._read_root = self._read_root, None
        if read_root is None:
            replies = [None] * len(questions)
        else:
            reading = asyncio.ensure_future(read_root())  # First, or it would miss their batch.
            calls = [self._call(question, b"") for question in questions]
            root, *answered = await asyncio.gather(reading, *calls)
            self.root, level = root, b"%d" % root.stored_version
            replies = [reply if reply and reply[0] == level else None for reply, _ in answered]
        if unanswered := [at for at, reply in enumerate(replies) if reply is None]:
            calls = [self._call(questions[at], self.root.stored_version) for at in unanswered]
            for at, (reply, _) in zip(unanswered, await asyncio.gather(*calls), strict=True):
                replies[at] = reply
        return list(map(self._undone, questions, replies))

    def _call(self, question: _Question, version: Argument) -> Awaitable[Any]:
        shard, args, bucket_keys = question
        keys = (shard.meta_key, shard.members_key, shard.undo_key, *bucket_keys)
        command = _READ_SHARD.command(keys, (version, *args))
        return pipeline.call_with_run(command, 1 + len(args) // 16)

    def _undone(self, question: _Question, reply: Any) -> tuple[Undo, Any]:
        if reply is None:
            raise VersionGone
        _, size, changes, answer = reply
        undo = Undo(changes) if changes else _NOTHING_TO_UNDO
        self._sizes[question.shard] = undo.count(size)
        return undo, answer


def _nearest(
    runs: list[list[bytes]], wanted: int, asked: int, *, reverse: bool
) -> list[bytes] | None:
    """The first of the runs merged. None if that uses up a run which was cut short at `asked`."""
    merged = sorted(chain.from_iterable(runs), reverse=reverse)[:wanted]
    if asked < wanted:
        used = set(merged)
        if any(len(run) == asked and run[-1] in used for run in runs):
            return None
    return merged


def _in_parts(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[at : at + ITEMS_PER_SCRIPT] for at in range(0, len(items), ITEMS_PER_SCRIPT)]
