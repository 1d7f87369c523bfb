"""The boards of a mode that ranks teams."""

from boards import names
from boards.definition.rules import Rules, Teams
from boards.participant_kind import ParticipantKind
from boards.scopes.kind import ScopeKind, Source


class Roster(ScopeKind):
    """`team-red`: what each member has earned for one team, from the events that name it."""

    name = "roster"
    prefix = "team-"
    source = Source.EVENT
    rule = "teams"
    has_index = False

    def setting(self, rules: Rules) -> Teams | None:
        return rules.teams

    def exists(self, rules: Rules, scope: str) -> bool:
        return bool(rules.teams and names.TEAM_ID.fullmatch(scope, len(self.prefix)))

    def scope_of_event(self, rules: Rules, team_id: str | None, metadata: str | None) -> str | None:
        return team_id and self.prefix + team_id


class TeamTotals(ScopeKind):
    """`teams`: the board that ranks teams, each by the total of its roster."""

    name = "teams"
    fixed_scope = names.TEAMS
    source = Source.TOTAL
    rule = "teams"
    ranks = ParticipantKind.TEAM

    def setting(self, rules: Rules) -> Teams | None:
        return rules.teams
