"""The scopes of one mode, and the only place that says on which of them an event counts."""

from collections.abc import Iterable, Sequence

from boards import names
from boards.definition.rules import Rules
from boards.ranking.ordering import Identity
from boards.scopes import KINDS, ROSTER, kind_of
from boards.scopes.kind import MIRRORED, Source


class ModeScopes:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        # Only the kinds that the mode has are kept, so it pays nothing for the others.
        self.kinds = [kind for kind in KINDS if kind.setting(rules)]
        self._from_event = [kind for kind in self.kinds if kind.source is Source.EVENT]
        self._from_player = [kind for kind in self.kinds if kind.source is Source.PLAYER]
        self.reads_metadata = any(kind.reads_metadata for kind in self.kinds)
        self.mirrors_by_player = bool(self._from_player)
        # `named` has the scopes that the rules list. Any others appear with their first score.
        totals = [kind.fixed_scope for kind in self.kinds if kind.source is Source.TOTAL]
        self.named = [names.GLOBAL, *rules.scopes, *totals]
        self.scope_ids = {each for each in self.named if kind_of(each).source is Source.NAMED}

    def __contains__(self, scope: str) -> bool:
        return kind_of(scope).exists(self._rules, scope)

    def of_event(
        self, scope_id: str | None, team_id: str | None, metadata: str | None
    ) -> tuple[str, ...]:
        """The scopes into whose standings the event is merged, in each of its seasons."""
        scopes: tuple[str, ...] = (names.GLOBAL,)
        if scope_id and scope_id != names.GLOBAL:
            scopes += (scope_id,)
        for kind in self._from_event:
            if scope := kind.scope_of_event(self._rules, team_id, metadata):
                scopes += (scope,)
        return scopes

    def of_player(self, who: Identity) -> list[str]:
        """The scopes that mirror this player's global standing, besides their league group."""
        scopes = []
        for kind in self._from_player:
            if scope := kind.scope_of_player(self._rules, who):
                scopes.append(scope)
        return scopes


def with_followers(counted: Sequence[str], players_scopes: Iterable[str]) -> set[str]:
    """The scopes that `of_event` gave, with the total and the mirrors that change along with them.

    `players_scopes` are those on which the event's player stands in the season.
    """
    totals = [names.TEAMS] if ROSTER in map(kind_of, counted) else []
    mirrors = (scope for scope in players_scopes if kind_of(scope).source in MIRRORED)
    return {*counted, *totals, *mirrors}
