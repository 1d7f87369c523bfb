"""Approximate ranks, from a few hundred *landmarks*: positions whose exact ranks were counted.

A member lies between two landmarks, and so did its rank when they were counted. Each entry that has
changed since then has moved it by one place at most. The index counts those changes as its `moves`,
so the error bound is certain.
"""

import time
from bisect import bisect_right
from math import inf

# Each landmark is this much further down the board than the one before.
SPACING = 0.02
MAX_GAP = 0.01  # As a share of the board.
# As a share of the rank. If the landmarks cannot promise this, the exact rank is counted.
MAX_ERROR = 0.05
KEPT_SECONDS = 10


def landmark_offsets(size: int) -> list[int]:
    offsets, offset = [], 0
    while offset < size:
        offsets.append(offset)
        offset += 1 + int(min(offset * SPACING, size * MAX_GAP))
    return offsets


class RankEstimator:
    """One process's landmarks for one layout of an index."""

    def __init__(self) -> None:
        self._landmarks: list[bytes] = []
        # How many entries were ahead of the start, of each landmark, and of the end.
        self._ahead: list[int] = []
        self._moves: int | None = None
        self._claimed_at = -inf

    def claim_renewal(self, moves: int) -> bool:
        """Tells one reader to `renew` the landmarks. Meanwhile the others use the old ones."""
        if self._moves == moves or time.monotonic() - self._claimed_at <= KEPT_SECONDS:
            return False
        self._claimed_at = time.monotonic()
        return True

    def renew(self, landmarks: list[bytes], ahead: list[int], total: int, moves: int) -> None:
        self._landmarks, self._ahead, self._moves = landmarks, [0, *ahead, total], moves

    def estimate(self, bound: bytes, total: int, moves: int) -> tuple[int, int] | None:
        """A rank and the most by which it can be off, or None if that would be too much."""
        if self._moves is None:
            return None
        moved = abs(moves - self._moves)
        place = bisect_right(self._landmarks, bound)
        best = max(self._ahead[place] + 1 - moved, 1)
        worst = min(self._ahead[place + 1] + 1 + moved, total)
        rank = (best + worst) // 2
        return (rank, worst - rank) if worst - rank <= MAX_ERROR * rank else None
