"""`teams`: the board that ranks teams, each by the total of its roster."""

from boards import names
from boards.definition.rules import Rules, Teams
from boards.participant_kind import ParticipantKind
from boards.scopes.kind import ScopeKind, Source


class TeamTotals(ScopeKind):
    name = "teams"
    fixed_scope = names.TEAMS
    source = Source.TOTAL
    rule = "teams"
    ranks = ParticipantKind.TEAM

    def setting(self, rules: Rules) -> Teams | None:
        return rules.teams
