"""Cuts from a split index. Its ranks are ordinal or competition ranks, which add up over shards."""

import asyncio
from collections.abc import Sequence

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
from boards.reads.sources.rank_estimates import Summary
from boards.reads.sources.shard_reader import Shards

# So that one distribution cannot fill the queue to Redis.
SHARD_CALLS_AT_ONCE = 256
# Longer than the columns of any sort key, and no time begins so.
_PAST_ALL = PAST * 64


async def read(
    shards: Shards, ordering: Ordering, query: BoardQuery, summary: Summary
) -> BoardSlice:
    match query:
        case OfPlayers():
            found = await shards.members_of(query.player_ids)
            members = [found[each] for each in query.player_ids if each in found]
            return await _counted(shards, ordering, list(map(ordering.position, members)), members)
        case RankFor():
            return await _counted(shards, ordering, [query.sort_key + PAST], [])
        case Percentiles():
            return await _spread(shards, query)
        case Around():
            return await _around(shards, ordering, query, summary)
        case FromRank():
            return await _from_rank(shards, ordering, query)
        case FromPlace():
            first, members = query.place, await shards.from_place(query.place, query.limit)
        case After():
            first, members = await shards.beside(query.position + PAST, 0, query.limit)
        case Before():
            first, members = await shards.beside(query.position, query.limit, 0)
    return await _window(shards, ordering, first, members)


async def _around(
    shards: Shards, ordering: Ordering, query: Around, summary: Summary
) -> BoardSlice:
    member = (await shards.members_of([query.player_id])).get(query.player_id)
    if member is None:
        return await _window(shards, ordering, 1, [])
    position = ordering.position(member)
    if query.radius:
        first, members = await shards.beside(position, query.radius, query.radius + 1)
        return await _window(shards, ordering, first, members)
    bound = ordering.tie(member) if ordering.shares_ranks else position
    if query.may_estimate and (estimate := await summary.estimate(shards, bound)):
        root, (rank, error_bound) = shards.root, estimate
        return BoardSlice(root.version, root.player_count, [], [rank], [member], error_bound)
    return await _counted(shards, ordering, [position], [member])


async def _from_rank(shards: Shards, ordering: Ordering, query: FromRank) -> BoardSlice:
    found = await _window(
        shards, ordering, query.rank, await shards.from_place(query.rank, query.limit)
    )
    if not found.members or found.ranks[0] == query.rank:
        return found
    first, members = await shards.beside(ordering.tie(found.members[0]) + PAST, 0, query.limit)
    return await _window(shards, ordering, first, members, rank=first)


async def _spread(shards: Shards, query: Percentiles) -> BoardSlice:
    """Several searches run side by side, so they share their round trips."""
    total, *ahead = await shards.count_before([_PAST_ALL, *query.bounds])
    places = query.places(total)

    async def member_at(place: int) -> bytes:
        if place == total:
            return (await shards.beside(_PAST_ALL, 1, 0))[1][0]
        return (await shards.from_place(place, 1))[0]

    distinct = sorted(set(places))
    found: dict[int, bytes] = {}
    at_once = SHARD_CALLS_AT_ONCE // shards.layout.shard_count
    for start in range(0, len(distinct), at_once):
        some = distinct[start : start + at_once]
        found.update(zip(some, await asyncio.gather(*map(member_at, some)), strict=True))
    members = [found[place] for place in places]
    return BoardSlice(shards.root.version, total, [each + 1 for each in ahead], [], members)


async def _counted(
    shards: Shards, ordering: Ordering, bounds: Sequence[bytes], members: Sequence[bytes]
) -> BoardSlice:
    ties = list(map(ordering.tie, bounds)) if ordering.shares_ranks else []
    counted = [ahead + 1 for ahead in await shards.count_before([*bounds, *ties])]
    places, ranks = counted[: len(bounds)], counted[len(ties) :]
    return BoardSlice(shards.root.version, shards.root.player_count, places, ranks, members)


async def _window(
    shards: Shards, ordering: Ordering, first: int, members: list[bytes], rank: int = 1
) -> BoardSlice:
    """`rank` is that of the first member, where the caller knows it."""
    if ordering.shares_ranks and members and rank != first:
        rank = 1 + (await shards.count_before([ordering.tie(members[0])]))[0]
    places, ranks = range(first, first + len(members)), ordering.ranks(members, first, rank)
    return BoardSlice(shards.root.version, shards.root.player_count, places, ranks, members)
