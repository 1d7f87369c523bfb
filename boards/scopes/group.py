"""`league-gold-17`: the global standings of one group in one tier of a league.

Two shorter names are not boards. `league` means a player's own group in a board ID, and every group
in a reward tier. `league-gold` means every group of that tier in a reward tier.
"""

import re

from boards import names
from boards.definition.leagues import TIER_NAME, League
from boards.definition.rules import Rules, Schedule
from boards.scopes.kind import ScopeKind, Source
from foundation.http.problems import invalid

_SCOPE = re.compile(rf"league-({TIER_NAME.pattern})-([1-9][0-9]{{0,8}})")


class Group(ScopeKind):
    name = "group"
    prefix = "league-"
    fixed_scope = names.LEAGUE
    source = Source.SEAT
    rule = "schedules"
    has_index = False
    heading = "League"

    def numbered(self, tier: str, number: int) -> str:
        return f"{self.prefix}{tier}-{number}"

    def tier_and_number(self, scope: str) -> tuple[str, int] | tuple[None, None]:
        found = _SCOPE.fullmatch(scope)
        return (found[1], int(found[2])) if found else (None, None)

    def setting(self, rules: Rules) -> League | None:
        return rules.league

    def exists(self, rules: Rules, scope: str) -> bool:
        return rules.league is not None and self.tier_and_number(scope)[0] in rules.league.tiers

    def label(self, scope: str) -> str:
        tier, number = self.tier_and_number(scope)
        return f"{tier}, group {number}" if tier else scope

    def reward_scopes(self, scope: str) -> tuple[str, ...]:
        """The scopes by which a reward tier may mean a board of any kind.

        Grant IDs hash the first. For a group that is `league`, because a restore may seat the same
        winner in another group.
        """
        tier, _ = self.tier_and_number(scope)
        return (self.fixed_scope, self.scope_for(tier)) if tier else (scope,)

    def checked_for_reward(self, field: str, scope: str, rules: Rules, schedule: Schedule) -> str:
        league = schedule.league
        if not (league and scope in [self.fixed_scope, *map(self.scope_for, league.tiers)]):
            raise invalid(field, "must be league, or league- and a tier, of a league")
        return scope
