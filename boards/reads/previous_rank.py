"""A player's rank beside the one that an earlier standing of theirs would have now."""

import asyncio
from datetime import datetime

from boards.access.authentication import Caller
from boards.reads import answers, dispatch
from boards.reads.address import Address
from boards.reads.answers import RankAnswer
from boards.reads.queries import Around, RankFor

ATTEMPTS = 3


async def ranks(
    address: Address, viewer: Caller, player_id: str, earlier_key: bytes | None, now: datetime
) -> tuple[RankAnswer, int | None] | None:
    """Returns both ranks from one version, or None if the board moved during every attempt."""
    if earlier_key is None:
        return await answers.rank(address, viewer, player_id, now), None
    ordering, me = address.rulebook.ordering, player_id.encode()
    earlier = b"%b%b\0" % (earlier_key, me)
    # With dense ranks, the neighbours show whether anyone shares the player's rank.
    queries = Around(me, int(ordering.ranking == "dense")), RankFor(earlier)
    for _ in range(ATTEMPTS):
        # The two reads share a round trip, so a write seldom comes between them.
        present, then = await asyncio.gather(*(dispatch.read(address, each) for each in queries))
        if present.slice.version == then.slice.version:
            break
    else:
        return None
    answer = answers.rank_of(present, viewer, player_id, now)
    if answer.entry is None:
        return answer, None
    own = next(member for member in present.slice.members if ordering.player_id(member) == me)
    # The present entry must not count against the earlier one, whose place it took.
    if ordering.shares_ranks:
        tie = ordering.tie(own)
        is_alone = sum(member.startswith(tie) for member in present.slice.members) == 1
        was_counted = tie < ordering.tie(earlier) and is_alone
    else:
        was_counted = ordering.position(own) <= earlier
    return answer, then.slice.ranks[0] - was_counted
