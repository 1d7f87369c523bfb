"""Reward tiers where ranks are shared. A tie is never split: all in it get the same tier, or none.

`toRank` takes everyone ranked there or better. `topPercent` takes that share of the players, and
all who tie with the last of them.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

from boards.definition.rules import RewardTier
from boards.ranking import in_sql
from boards.ranking.ordering import Ordering
from foundation.stores.postgres import as_json

sql = in_sql.ByOrdering(__file__)

BOARDS_PER_QUERY = 1_000


def last_place_in(top_percent: float | None, player_count: int) -> int:
    return math.ceil(Decimal(str(top_percent or 0)) * player_count / 100)


def spans(
    boards: Sequence[tuple[int, int, Sequence[RewardTier]]], ordering: Ordering
) -> Iterator[tuple[int, str, int, int, int, int]]:
    """Takes each board's row ID, player count and reward tiers, and sorts its standings.

    Each result has a board, a reward tier, its first and last place, and its first and last rank.
    """
    for start in range(0, len(boards), BOARDS_PER_QUERY):
        sent = [
            {"board": board_id, "tiers": [_bounds(tier, player_count) for tier in tiers]}
            for board_id, player_count, tiers in boards[start : start + BOARDS_PER_QUERY]
        ]
        yield from sql[ordering]("spans", boards=as_json(sent))


def _bounds(tier: RewardTier, player_count: int) -> dict[str, object]:
    return {
        "id": tier.id,
        "from_rank": tier.from_rank,
        "to_rank": tier.to_rank,
        "to_place": last_place_in(tier.top_percent, player_count),
    }
