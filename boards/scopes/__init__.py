"""The kinds of scope. Each has a file here, with all that is special about its boards."""

from boards.scopes import country, custom, group, overall, roster, team_totals
from boards.scopes.kind import ScopeKind

CUSTOM = custom.Custom()
GROUP = group.Group()
ROSTER = roster.Roster()

# In the order in which a player's boards are listed.
KINDS: list[ScopeKind] = [
    overall.Overall(),
    CUSTOM,
    country.Country(),
    ROSTER,
    GROUP,
    team_totals.TeamTotals(),
]

_BY_SPELLING = {each: kind for kind in KINDS for each in (kind.fixed_scope, kind.prefix) if each}


def kind_of(scope: str) -> ScopeKind:
    """By the name alone, whether or not any mode has such a board."""
    return _BY_SPELLING.get(scope) or _BY_SPELLING.get(scope[: scope.find("-") + 1], CUSTOM)
