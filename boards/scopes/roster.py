"""`team-red`: what each member has earned for one team, from the events that name it."""

from boards import names
from boards.definition.rules import Rules, Teams
from boards.scopes.kind import ScopedEvent, ScopeKind, Source


class Roster(ScopeKind):
    name = "roster"
    prefix = "team-"
    source = Source.EVENT
    rule = "teams"
    total_scope = names.TEAMS
    has_index = False

    def setting(self, rules: Rules) -> Teams | None:
        return rules.teams

    def exists(self, rules: Rules, scope: str) -> bool:
        return bool(rules.teams and names.TEAM_ID.fullmatch(scope, len(self.prefix)))

    def scope_of_event(self, rules: Rules, event: ScopedEvent) -> str | None:
        return event.team_id and self.prefix + event.team_id
