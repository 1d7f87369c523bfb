"""Compares a board's index with its standings.

The first comparison takes no lock, so a player who scores meanwhile looks wrong too. Such a player
is only a *suspect*. They become a finding if the two still differ while the writer is locked out
and the index is at the board's version.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from django.db import transaction

from boards import locks
from boards.ranking.index import SENTINEL, Layout, Shard
from boards.ranking.ordering import TIME_LENGTH, erased_row_id, player_id_in
from foundation.stores import redis
from foundation.stores.redis import Command, Script
from scoring.indexing import health, outbox
from scoring.indexing.advance import IndexWriter
from scoring.indexing.outbox import StoredBoard
from scoring.indexing.rebuild import members_of
from scoring.indexing.snapshots import Progress
from scoring.verifying.findings import Fault, Findings, FoundPlayer

_CHECK_TIES = Script(__file__, "ties")

ENTRIES, BUCKETS = "Comparing the index with the standings", "Checking the index's buckets"
MEMBERS_PER_READ = 1_000
BUCKETS_PER_READ = 25
TIES_PER_SCRIPT = 250
# This keeps the writer locked out for only a few milliseconds.
SUSPECTS_AT_ONCE = 250
MAX_REMEMBERED = 100_000


class IndexMoved(Exception):
    """The index was lost, replaced or retired during the check, or is behind the board."""


class IndexCheck:
    def __init__(self, board: StoredBoard, layout: Layout, findings: Findings) -> None:
        self._board = board
        self._layout = layout
        self._report = partial(findings.add, board.scope)
        # By player ID: the members that Redis was seen to hold for them.
        self._suspects: dict[bytes, set[bytes]] = defaultdict(set)
        # This keeps a player from being counted twice. It holds at most `MAX_REMEMBERED` players.
        self._reported: set[bytes] = set()

    def check_everything(self, progress: Progress) -> None:
        if not self.check_totals():
            return
        progress(ENTRIES, 0, self._board.player_count)
        with ExitStack() as merging:
            if (found := members_of(self._board, merging)) is None:
                raise IndexMoved
            self._compare_in_order(found[1], progress)
        self._check_ties(b"", sys.maxsize)
        count = self._layout.bucket_count
        for first in range(0, count, BUCKETS_PER_READ):
            self.check_buckets(range(first, min(first + BUCKETS_PER_READ, count)))
            progress(BUCKETS, first, count)
        self.judge_suspects()
        self._require_live()

    def check_totals(self) -> bool:
        """Returns False if a member's Redis score is not 0, which makes every range unreliable."""
        keys = [shard.members_key for shard in self._layout.shards]
        with transaction.atomic():
            board, state = self._lock_out_writer()
            size = health.entry_count(self._layout)
            ends = health.inspect(
                [(b"ZRANGE", key, end, end, b"WITHSCORES") for key in keys for end in (0, -1)]
            )
        self._require_live()
        if size is None:
            raise IndexMoved
        if any(end and end[1] != b"0" for end in ends):
            self._report(Fault.DISORDER)
            return False
        if off := max(abs(each - board.player_count) for each in (size, state.player_count)):
            self._report(Fault.INDEX_COUNT, count=off)
        return True

    def check_members(self, members: Sequence[bytes]) -> None:
        """Checks that the index has these members, which come from the standings."""
        player_ids = list(map(self._player_id, members))
        keys = map(self._members_key, player_ids)
        scores = health.inspect([(b"ZSCORE", *each) for each in zip(keys, members, strict=True)])
        for player_id, score in zip(player_ids, scores, strict=True):
            if score != b"0":
                self._suspect(player_id)
        self._check_pointers(members)

    def check_share_of_entries(self, buckets: range) -> None:
        """Checks a slice of the entries that is as far through the index as these buckets are."""
        layout = self._layout
        for shard, size in zip(layout.shards, health.shard_sizes(layout) or (), strict=False):
            places = (size * each // layout.bucket_count for each in (buckets.start, buckets.stop))
            (members,) = health.inspect([(b"ZRANGE", shard.members_key, *places)])
            for member in self._without_misplaced(shard, members or []):
                self._suspect(self._player_id(member), member)
            if members:
                self._check_ties(members[0] if buckets.start else b"", len(members) + 1)

    def check_buckets(self, numbers: Iterable[int]) -> None:
        """Checks that each field of these buckets leads to exactly one entry."""
        layout = self._layout
        keys = list(map(layout.numbered_bucket_key, numbers))
        player_ids: list[bytes] = []
        counts: list[Command] = []
        for key, flat in zip(
            keys, health.inspect([(b"HGETALL", key) for key in keys]), strict=True
        ):
            fields = dict(zip(flat[::2], flat[1::2], strict=True)) if flat else {}
            if fields.pop(SENTINEL, None) is None or set(map(layout.bucket_key, fields)) - {key}:
                self._require_live()
                self._report(Fault.BUCKET)
            player_ids += fields
            counts += [
                (b"ZLEXCOUNT", self._members_key(start[1]), b"[%b%b\0" % start, b"(%b%b\1" % start)
                for start in zip(fields.values(), fields, strict=True)
            ]
        for player_id, count in zip(player_ids, health.inspect(counts), strict=True):
            if count != 1:
                self._suspect(player_id)

    def judge_suspects(self) -> None:
        """Most suspects have only just scored, and a second look clears them without the lock."""
        suspects, self._suspects = self._suspects, defaultdict(set)
        if not (left := {each: suspects[each] for each in self._faults(suspects)}):
            return
        with transaction.atomic():
            self._lock_out_writer()
            faults = self._faults(left)
        self._require_live()
        for player_id, (fault, row_id) in faults.items():
            if len(self._reported) < MAX_REMEMBERED:
                self._reported.add(player_id)
            text = player_id.decode(errors="replace")
            who = FoundPlayer(row_id, None if erased_row_id(text) else text)
            self._report(fault, who)

    def _check_ties(self, after: bytes, most: int) -> None:
        """Checks about `most` of a dense ranking's ties, after this member or from the start.

        One script writes ties and members, and one script reads both, so this check needs no lock.
        """
        layout, length, wrong = self._layout, self._board.key_length - TIME_LENGTH, 0
        keys, last = [layout.members_key, layout.ties_key], [after[:length]]
        while layout.keeps_ties and last and most > 0 and not wrong:
            wrong, *last = _CHECK_TIES(keys, [length, last[0], min(most, TIES_PER_SCRIPT)])
            most -= TIES_PER_SCRIPT
        if wrong:
            self._require_live()
            self._report(Fault.TIES, count=wrong)

    def _compare_in_order(self, standings: Iterable[bytes], progress: Progress) -> None:
        """Compares each part of the standings, worst first, with the same range of the index."""
        done, start = 0, b"+"
        for part in redis.in_parts(standings):
            unseen = set(part)
            for members in self._between(start, b"[" + part[-1]):
                for extra in set(members) - unseen:
                    self._suspect(self._player_id(extra), extra)
                unseen.difference_update(members)
            for missing in unseen:
                self._suspect(self._player_id(missing))
            self._check_pointers(part)
            done, start = done + len(part), b"(" + part[-1]
            progress(ENTRIES, done, self._board.player_count)
        for members in self._between(start, b"-"):
            for extra in members:
                self._suspect(self._player_id(extra), extra)

    def _between(self, start: bytes, end: bytes) -> Iterator[list[bytes]]:
        for shard in self._layout.shards:
            for members in self._between_on_shard(shard, start, end):
                yield self._without_misplaced(shard, members)

    def _without_misplaced(self, shard: Shard, members: list[bytes]) -> list[bytes]:
        """A member on the wrong shard is reported at once, since no write ever puts one there."""
        if not self._layout.is_split:
            return members
        own = [each for each in members if self._layout.shard_of(self._player_id(each)) == shard]
        if misplaced := len(members) - len(own):
            self._report(Fault.ENTRY_EXTRA, count=misplaced)
        return own

    def _between_on_shard(self, shard: Shard, start: bytes, end: bytes) -> Iterator[list[bytes]]:
        limit = (b"LIMIT", 0, 2 * MEMBERS_PER_READ)
        while True:
            (members,) = health.inspect(
                [(b"ZREVRANGEBYLEX", shard.members_key, start, end, *limit)]
            )
            yield (members := members or [])
            if len(members) < limit[-1]:
                return
            if start != b"+" and members[-1] >= start[1:]:
                raise IndexMoved
            start = b"(" + members[-1]

    def _check_pointers(self, members: Sequence[bytes]) -> None:
        player_ids = list(map(self._player_id, members))
        keys = health.inspect(
            [(b"HGET", self._layout.bucket_key(each), each) for each in player_ids]
        )
        for player_id, member, key in zip(player_ids, members, keys, strict=True):
            if key != member[: self._board.key_length]:
                self._suspect(player_id)

    def _suspect(self, player_id: bytes, *seen: bytes) -> None:
        if player_id in self._reported:
            return
        if len(self._suspects) >= SUSPECTS_AT_ONCE:
            self.judge_suspects()
        self._suspects[player_id].update(seen)

    def _faults(self, suspects: dict[bytes, set[bytes]]) -> dict[bytes, tuple[Fault, int | None]]:
        if not suspects:
            return {}
        rows = health.standings_of(self._board, list(suspects))
        commands: list[Command] = []
        for (player_id, seen), (_, member) in zip(suspects.items(), rows, strict=True):
            others = seen - {member}
            commands.append((b"ZMSCORE", self._members_key(player_id), member or b"", *others))
            commands.append((b"HGET", self._layout.bucket_key(player_id), player_id))
        replies = iter(health.inspect(commands))
        faults = {}
        for player_id, (row_id, member) in zip(suspects, rows, strict=True):
            scores, key = next(replies) or [None], next(replies)
            # The empty ID is the bucket's sentinel, so a member with no player ID has no pointer.
            if fault := self._fault(member, scores, key if player_id else None):
                faults[player_id] = fault, row_id
        return faults

    def _fault(self, member: bytes | None, scores: list[Any], key: bytes | None) -> Fault | None:
        own, *others = scores
        if member is None:
            return Fault.ENTRY_EXTRA if any(scores) else Fault.POINTER if key is not None else None
        if any(others):
            return Fault.ENTRY_ALTERED
        if own != b"0":
            return Fault.ENTRY_MISSING
        return None if key == member[: self._board.key_length] else Fault.POINTER

    def _lock_out_writer(self) -> tuple[StoredBoard, health.IndexState]:
        """Keeps the index at the board's version until the caller's transaction ends."""
        writer = IndexWriter(self._board)
        writer.catch_up(self._require_live().version)
        locks.become_writer(self._board.mode_id)
        for board in outbox.load_boards([self._board.id]):
            if board.is_indexed and writer.catch_up(self._require_live().version) == board.version:
                return board, self._require_live()
        raise IndexMoved

    def _require_live(self) -> health.IndexState:
        (state,) = health.states([self._board])
        if state.layout is None or state.layout.name != self._layout.name:
            raise IndexMoved
        return state

    def _player_id(self, member: bytes) -> bytes:
        return player_id_in(member, self._board.key_length)

    def _members_key(self, player_id: bytes) -> bytes:
        return self._layout.shard_of(player_id).members_key
