"""A schedule's league: its tiers, the size of its groups, and how many of each group move."""

import math
import re
from typing import Annotated

from msgspec import Meta

from foundation.http.problems import invalid
from foundation.http.shapes import Shape

MAX_GROUP_SIZE = 1_000

# A tier's name has no hyphen, so a group's scope, such as `league-gold-17`, splits in only one way.
TIER_NAME = re.compile(r"[A-Za-z0-9_]{1,32}")

Count = Annotated[int, Meta(ge=0, le=MAX_GROUP_SIZE)]


class League(Shape):
    """`tiers` starts at the lowest. `promote` and `relegate` are how many of a full group move."""

    tiers: Annotated[list[str], Meta(min_length=1, max_length=50)]
    group_size: Annotated[int, Meta(ge=2, le=MAX_GROUP_SIZE)] = 50
    promote: Count = 0
    relegate: Count = 0

    def moving(self, player_count: int) -> tuple[int, int]:
        """How many players go up and down. In a group that is not full, both are scaled down."""
        counted, size = min(player_count, self.group_size), self.group_size
        return math.ceil(counted * self.promote / size), counted * self.relegate // size

    def tier_after(self, tier: str, step: int) -> str:
        return self.tiers[max(0, min(self.tiers.index(tier) + step, len(self.tiers) - 1))]

    def check(self, field: str) -> None:
        if not all(map(TIER_NAME.fullmatch, self.tiers)):
            raise invalid(f"{field}.tiers", "must each be 1 to 32 letters, digits or _")
        if len(set(self.tiers)) < len(self.tiers):
            raise invalid(f"{field}.tiers", "lists a tier twice")
        if self.promote + self.relegate > self.group_size:
            complaint = "is too high: more players would move up and down than groupSize"
            raise invalid(f"{field}.relegate", complaint)
        if len(self.tiers) > 1 and not self.promote:
            raise invalid(f"{field}.promote", "must be at least 1, or nobody leaves the first tier")
