"""A player's friends board."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from cachetools import LRUCache

from boards.ranking.ordering import FRIENDS, PUBLIC, weight
from boards.reads import dispatch, entries
from boards.reads.address import Address
from boards.reads.answers import BoardAnswer, heading
from boards.reads.entries import Entry
from boards.reads.queries import BoardSlice, OfPlayers
from foundation.http.problems import Problem
from foundation.stores.batching import Batcher
from foundation.stores.postgres import DATABASE_DOWN, Statements, as_json, lookups

sql = Statements(__file__)

MAX_CACHED_FRIENDS = 200_000
LIST_PATIENCE_SECONDS = 1


class FriendsAnswer(BoardAnswer):
    entries: list[Entry]
    me: Entry | None


def _load_lists(players: list[tuple[int, str]]) -> list[list[bytes]]:
    rows = sql("lists", players=as_json(players))
    return [joined.encode().split(b"\n") if joined else [] for (joined,) in rows]


_lists: Batcher[tuple[int, str], list[bytes]] = Batcher(
    lambda players: lookups.run(_load_lists, players), max_batch=16, max_waiting=5_000
)


@dataclass(slots=True)
class _Read:
    listed: list[bytes]
    listed_at: datetime
    board_slice: BoardSlice
    members: dict[bytes, bytes]  # By player ID.
    not_public: dict[bytes, int]


# Finding a hundred ranks is the dearest thing that Redis is asked for. Someone who asks again is
# spared all of it while the board stands still, and half of it while the board moves.
_last_reads: LRUCache[tuple[bytes, bytes], _Read] = LRUCache(
    MAX_CACHED_FRIENDS,
    getsizeof=lambda read: 10 + max(len(read.listed), weight(read.board_slice.members)),
)


async def listed_by(game_id: int, player_id: str) -> list[bytes]:
    return await _lists.submit((game_id, player_id))


async def friends(address: Address, player_id: str, limit: int, now: datetime) -> FriendsAnswer:
    """The board as that player sees it, also when a key asks for them."""
    if address.kind.ranks == "team":
        raise Problem("invalid_request", f"{address.board_id} ranks teams, which have no friends.")
    rulebook, me = address.rulebook, player_id.encode()
    key, ordering = (address.key_prefix, me), rulebook.ordering
    last = _last_reads.get(key)
    listed, listed_at = await _list_or_last(rulebook.game_id, player_id, last, now)
    query = OfPlayers([me, *listed], last.members if last else {})
    cached = last.board_slice if last and last.listed == listed else None
    board_slice, as_of = await dispatch.read(address, query, cached)
    if last is None or last.board_slice is not board_slice:
        members = dict(
            zip(map(ordering.player_id, board_slice.members), board_slice.members, strict=True)
        )
        flags = zip(members, map(ordering.visibility, board_slice.members), strict=True)
        not_public = {friend: flag for friend, flag in flags if flag != PUBLIC and friend != me}
        last = _last_reads[key] = _Read(listed, listed_at, board_slice, members, not_public)
    last.listed_at = listed_at
    if listed_at < now:
        as_of = min(as_of, listed_at)
    guarded = last.not_public
    ranked = sorted(zip(board_slice.places, board_slice.ranks, board_slice.members, strict=True))
    if guarded:
        hidden = guarded.keys() - await _those_who_list(rulebook.game_id, player_id, guarded)
        ranked = [each for each in ranked if ordering.player_id(each[2]) not in hidden]
    listing = [member for _, _, member in ranked]
    ranks = ordering.ranks(listing)

    def entries_of(start: int, stop: int) -> list[Entry]:
        shown = entries.unmasked(rulebook, ranks[start:stop], listing[start:stop])
        for entry, (_, board_rank, _) in zip(shown, ranked[start:stop], strict=True):
            entry.board_rank = board_rank
        return shown

    mine = None
    if me in last.members:  # They were asked for first.
        place = listing.index(board_slice.members[0])
        mine = entries_of(place, place + 1)[0]
    return FriendsAnswer(*heading(address, board_slice, as_of, now), entries_of(0, limit), mine)


async def _list_or_last(
    game_id: int, player_id: str, last: _Read | None, now: datetime
) -> tuple[list[bytes], datetime]:
    """Their friends and when that was so. Without PostgreSQL, the last known list stands."""
    if last is None:
        return await listed_by(game_id, player_id), now
    try:
        async with asyncio.timeout(LIST_PATIENCE_SECONDS):
            return await listed_by(game_id, player_id), now
    except (TimeoutError, *DATABASE_DOWN):
        return last.listed, last.listed_at


async def _those_who_list(game_id: int, player_id: str, guarded: dict[bytes, int]) -> set[bytes]:
    """Never from memory, which could show someone to a player whom they have since dropped."""
    asked = [friend.decode() for friend, flag in guarded.items() if flag == FRIENDS]
    if not asked:
        return set()
    rows = await lookups.run(
        lambda: sql("who_lists", game=game_id, player=player_id, among=as_json(asked))
    )
    return {friend.encode() for (friend,) in rows}
