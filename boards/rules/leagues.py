"""A schedule's league: its tiers, and the scopes of its groups, such as `league-gold-17`."""

import math
import re
from typing import Annotated

from msgspec import Meta

from boards import names
from foundation.http.problems import invalid
from foundation.http.shapes import Shape

MAX_GROUP_SIZE = 1_000

# With no hyphen, so that a scope splits in only one way.
TIER_NAME = re.compile(r"[A-Za-z0-9_]{1,32}")
_GROUP = re.compile(rf"{names.GROUP_PREFIX}({TIER_NAME.pattern})-[1-9][0-9]{{0,8}}")

Count = Annotated[int, Meta(ge=0, le=MAX_GROUP_SIZE)]


class League(Shape):
    """`tiers` starts at the lowest. `promote` and `relegate` are how many of a full group move."""

    tiers: Annotated[list[str], Meta(min_length=1, max_length=50)]
    group_size: Annotated[int, Meta(ge=2, le=MAX_GROUP_SIZE)] = 50
    promote: Count = 0
    relegate: Count = 0

    def has_group(self, scope: str) -> bool:
        return tier_of(scope) in self.tiers

    def has_reward_scope(self, scope: str) -> bool:
        return scope == names.LEAGUE or scope in [names.GROUP_PREFIX + each for each in self.tiers]

    def moving(self, player_count: int) -> tuple[int, int]:
        """How many of a group go up, and how many down. One that is not full moves its share."""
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


def group_scope(tier: str, number: int) -> str:
    return f"{names.GROUP_PREFIX}{tier}-{number}"


def tier_of(scope: str) -> str | None:
    """None unless the scope is a group's."""
    found = _GROUP.fullmatch(scope)
    return found[1] if found else None


def reward_scopes(scope: str) -> tuple[str, ...]:
    """The scopes by which a reward tier may mean this board."""
    tier = tier_of(scope)
    return (names.LEAGUE, names.GROUP_PREFIX + tier) if tier else (scope,)
