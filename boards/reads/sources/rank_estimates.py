"""Approximate ranks on a split index, from a few hundred landmarks whose ranks were counted.

A member lies between two landmarks, and so did its rank when they were counted. Each entry that has
changed since has moved it by one place at most, and the root counts those. So the bound is certain.
"""

import time
from bisect import bisect_right
from math import inf
from typing import NamedTuple

from boards.reads.sources.shard_reader import Shards

# Each landmark is this much further down the board than the last.
SPACING = 0.02
# Of the rank. Where the summary cannot promise this, the rank is counted instead.
MAX_ERROR = 0.05
KEPT_SECONDS = 10


class Estimate(NamedTuple):
    rank: int
    error_bound: int


class Summary:
    """Of one layout, in one process."""

    def __init__(self) -> None:
        self._landmarks: list[bytes] = []
        # How many were ahead: of the start, of each landmark, and of the end.
        self._ahead: list[int] = []
        self._moves: int | None = None
        self._begun_at = -inf

    async def estimate(self, shards: Shards, member: bytes) -> Estimate | None:
        root = shards.root
        if self._moves != root.moves and time.monotonic() - self._begun_at > KEPT_SECONDS:
            self._begun_at = time.monotonic()  # Meanwhile, others make do with what there is.
            await self._renew(shards)
        if self._moves is None:
            return None
        moved = abs(root.moves - self._moves)
        place = bisect_right(self._landmarks, member)
        best = max(self._ahead[place] + 1 - moved, 1)
        worst = min(self._ahead[place + 1] + 1 + moved, root.player_count)
        rank = (best + worst) // 2
        return Estimate(rank, worst - rank) if worst - rank <= MAX_ERROR * rank else None

    async def _renew(self, shards: Shards) -> None:
        sizes = await shards.sizes()
        offsets, offset = [], 0
        while offset < max(sizes):
            offsets.append(offset)
            offset += 1 + int(offset * SPACING)
        landmarks = sorted(await shards.landmarks(sizes.index(max(sizes)), b"", offsets))
        ahead = await shards.count_before(landmarks)
        self._landmarks, self._ahead = landmarks, [0, *ahead, shards.root.player_count]
        self._moves = shards.root.moves
