"""What a kind of scope says about itself. CONTRIBUTING.md has the steps for adding one."""

from enum import Enum, auto

from boards.definition.rules import Rules, Schedule
from boards.participant_kind import ParticipantKind
from boards.ranking.ordering import Identity
from foundation.http.problems import invalid

# The field of a mode that lists scopes by name.
LISTED = "scopes"


class Source(Enum):
    """How a standing gets onto a board."""

    NAMED = auto()  # The event names the board in `scopeId`.
    EVENT = auto()  # `scope_of_event` works the board out from the event's team or metadata.
    PLAYER = auto()  # The global standing is mirrored on the board that `scope_of_player` gives.
    SEAT = auto()  # The global standing is mirrored on the group in which the player has a seat.
    TOTAL = auto()  # The standings of other boards are added up.


MIRRORED = (Source.PLAYER, Source.SEAT)


class ScopeKind:
    """By default, a mode has the scopes that it lists, and an event names one in `scopeId`."""

    # Stored in `Board.kind`, so it can never change.
    name: str
    # A scope is of this kind if it starts with `prefix`, a word and a hyphen, or is `fixed_scope`.
    prefix = ""
    fixed_scope = ""
    source = Source.NAMED
    # The mode's field that gives it these boards, as the API spells it.
    rule = LISTED
    # A recount reads events' metadata only in modes that have a kind with this set.
    reads_metadata = False
    # Boards that are small and very many have no index, and are read from their standings.
    has_index = True
    # Whether a key that is limited to `global` reads these too, as they hold scores of every scope.
    is_read_with_global = True
    ranks = ParticipantKind.PLAYER
    # The heading of its boards in the public page's list of scopes.
    heading = ""

    def setting(self, rules: Rules) -> object:
        """The part of the rules that governs this kind. It is false if the mode has none of it."""
        return {scope for scope in rules.scopes if scope.startswith(self.prefix)}

    def exists(self, rules: Rules, scope: str) -> bool:
        """Whether the mode has this board, even if nobody is on it yet."""
        return scope in rules.scopes if self.rule == LISTED else bool(self.setting(rules))

    def scope_of_event(self, rules: Rules, team_id: str | None, metadata: str | None) -> str | None:
        """For `Source.EVENT`. A recount asks again, and must get the same answer."""
        raise NotImplementedError

    def scope_of_player(self, rules: Rules, who: Identity) -> str | None:
        """For `Source.PLAYER`. It is asked whenever the player scores or their profile changes."""
        raise NotImplementedError

    def scope_for(self, value: str) -> str:
        return self.prefix + value

    def value_in(self, scope: str) -> str:
        """What follows the prefix. It is empty if the scope is of another kind."""
        return scope[len(self.prefix) :] if scope.startswith(self.prefix) else ""

    def if_listed(self, rules: Rules, value: object) -> str | None:
        """The scope for a value that a sender or player chose, if the mode lists that scope."""
        scope = self.scope_for(value) if isinstance(value, str) else None
        return scope if scope in rules.scopes else None

    def label(self, scope: str) -> str:
        """What the public page calls the board."""
        return scope.title() if scope == self.fixed_scope else scope

    def checked_for_reward(self, field: str, scope: str, rules: Rules, schedule: Schedule) -> str:
        """The scope to store in a reward tier of the schedule. Raises if it could never pay."""
        if not self.exists(rules, scope):
            raise invalid(field, "is not one of the mode's scopes")
        return scope
