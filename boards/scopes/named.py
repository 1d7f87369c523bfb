"""The scopes that an event may name in `scopeId`."""

from boards import names
from boards.definition.rules import Rules
from boards.scopes.kind import ScopeKind


class Global(ScopeKind):
    """`global`: the board on which every event of a mode counts."""

    name = "global"
    fixed_scope = names.GLOBAL
    rule = ""

    def setting(self, rules: Rules) -> bool:
        return True


class Declared(ScopeKind):
    """A scope that the mode declares, such as `eu`: any name that no other kind recognises."""

    name = "custom"
    is_read_with_global = False
