"""`global`: the board on which every event of a mode counts."""

from boards import names
from boards.definition.rules import Rules
from boards.scopes.kind import ScopeKind


class Overall(ScopeKind):
    name = "global"
    fixed_scope = names.GLOBAL
    rule = ""

    def setting(self, rules: Rules) -> bool:
        return True
