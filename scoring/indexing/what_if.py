"""Where members would stand on a board as it is, as a guide for staff."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from redis import RedisError

from boards import names
from boards.models import Standing
from boards.ranking.ordering import PAST, TIME_LENGTH
from boards.reads.from_standings import MAX_ROSTER_PLAYERS
from leaderboard_site.stores import redis
from scoring.indexing import health
from scoring.indexing.outbox import Head


class _Footing(NamedTuple):
    start: bytes  # What all who share its rank begin with.
    rank: int
    level: int  # How many have that rank now.
    behind: int


def ranks_for(head: Head, members: Sequence[bytes]) -> list[int] | None:
    """The ranks that these would take. None if there is no index to ask."""
    found = _footings(head, members)
    return None if found is None else [each.rank for each in found]


def leaders(head: Head, count: int) -> list[bytes] | None:
    """The first members of the board. None unless its index is whole and has reached `head`."""
    try:
        (state,) = health.states([head])
        if state.layout is None or state.version < head.version:
            return None
        keys = [shard.members_key for shard in state.layout.shards]
        firsts = redis.send([(b"ZRANGE", key, 0, count - 1) for key in keys])
        is_whole = health.entry_count(state.layout) == head.player_count
    except RedisError:
        return None
    members = sorted(member for shard in firsts for member in shard)[:count]
    return members if is_whole and len(members) == min(count, head.player_count) else None


def move(head: Head, old: bytes, new: bytes) -> tuple[int | None, int | None, int] | None:
    """A player's rank before and after, and how many others rise. No member means off the board."""
    if (found := _footings(head, [old, new])) is None:
        return None
    was, now = found
    if was.start == now.start:
        return was.rank, was.rank, 0
    # Dense ranks shift only where a tie is emptied or begun.
    frees = bool(old) and (head.ranking != "dense" or was.level == 1)
    takes = bool(new) and (head.ranking != "dense" or now.level == 0)
    # They do not stand ahead of themselves, or behind.
    after = now.rank - (frees and was.start < now.start)
    pushed = now.behind - (was.start > now.start)
    return was.rank if old else None, after if new else None, frees * was.behind - takes * pushed


def _footings(head: Head, members: Sequence[bytes]) -> list[_Footing] | None:
    length = None if head.ranking == "ordinal" else head.key_length - TIME_LENGTH
    starts = [member[:length] for member in members]
    bounds = [*starts, *(each + PAST for each in starts)]
    try:
        counted = (_in_index if names.has_index(head.scope) else _in_standings)(head, bounds)
    except RedisError:
        return None
    if counted is None:
        return None
    entries, ties = counted
    ahead, through = entries[: len(starts)], entries[len(starts) :]
    better = ties[: len(starts)] if head.ranking == "dense" else ahead
    return [
        _Footing(start, ranked + 1, last - first, head.player_count - last)
        for start, ranked, first, last in zip(starts, better, ahead, through, strict=True)
    ]


def _in_index(head: Head, bounds: list[bytes]) -> tuple[list[int], list[int]] | None:
    """How many entries are before each bound and, for dense ranks, how many ties."""
    layout = health.states([head])[0].layout
    if layout is None or layout.keeps_ties != (head.ranking == "dense"):
        return None
    ties = _before([layout.ties_key], bounds) if layout.keeps_ties else []
    return _before([shard.members_key for shard in layout.shards], bounds), ties


def _in_standings(head: Head, bounds: list[bytes]) -> tuple[list[int], list[int]] | None:
    """The same, of a group or a roster."""
    if head.player_count > MAX_ROSTER_PLAYERS:
        return None
    stored = Standing.objects.filter(board_id=head.id).values_list("member", flat=True)
    members = sorted(map(bytes, stored))
    ties = sorted({each[: head.key_length - TIME_LENGTH] for each in members})
    return [bisect_left(members, at) for at in bounds], [bisect_left(ties, at) for at in bounds]


def _before(keys: list[bytes], bounds: list[bytes]) -> list[int]:
    counts = redis.send([(b"ZLEXCOUNT", key, b"-", b"(" + each) for each in bounds for key in keys])
    return [sum(counts[at : at + len(keys)]) for at in range(0, len(counts), len(keys))]
