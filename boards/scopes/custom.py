"""A mode's own scopes, such as `eu`. Any name that no other kind recognises is of this kind."""

from boards.scopes.kind import ScopeKind


class Custom(ScopeKind):
    name = "custom"
    is_read_with_global = False
