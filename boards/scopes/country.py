"""`country-DE`: the global standings of the players in one country."""

import re

from boards import countries
from boards.definition.rules import Rules, Schedule
from boards.ranking.ordering import Identity
from boards.scopes.kind import ScopeKind, Source
from foundation.http.problems import invalid

_SCOPE = re.compile(r"country-[A-Z]{2}")


class Country(ScopeKind):
    name = "country"
    prefix = "country-"
    source = Source.PLAYER
    rule = "countryBoards"
    heading = "Countries"

    def setting(self, rules: Rules) -> bool:
        return rules.country_boards

    def exists(self, rules: Rules, scope: str) -> bool:
        """Any two capitals are accepted, since release 0.1.0 finalized boards under any code."""
        return rules.country_boards and _SCOPE.fullmatch(scope) is not None

    def standard(self, scope: str) -> str | None:
        """The usual spelling of any scope, or None if it has this form but names no country."""
        if not _SCOPE.fullmatch(scope):
            return scope
        code = countries.code_of(scope[-2:])
        return code and self.scope_for(code)

    def scope_of_player(self, rules: Rules, who: Identity) -> str | None:
        return who.country and self.prefix + who.country

    def label(self, scope: str) -> str:
        return countries.name_of(scope[-2:])

    def flag(self, scope: str) -> str:
        return countries.flag(scope[-2:]) if scope.startswith(self.prefix) else ""

    def checked_for_reward(self, field: str, scope: str, rules: Rules, schedule: Schedule) -> str:
        if (standard := self.standard(scope)) is None:
            raise invalid(field, "must name a country by its ISO 3166-1 code")
        return super().checked_for_reward(field, standard, rules, schedule)
