"""Where a board's page leads from the player or team that was looked up."""

from typing import NamedTuple
from urllib.parse import urlencode

from boards.board_id import BoardId
from boards.pages import small_boards
from boards.participant_kind import ParticipantKind
from boards.reads.address import Address
from boards.scopes import ROSTER, kind_of


class Link(NamedTuple):
    kind: str
    name: str
    board_id: BoardId
    player_id: str | None = None  # The player to show on the linked board.

    @property
    def query(self) -> str:
        return f"?{urlencode({'player': self.player_id})}" if self.player_id else ""


def from_participant(address: Address, participant_id: str, name: str) -> list[Link]:
    """A team's roster, or a player's group and rosters. The viewer must be allowed to see them."""
    if address.kind.ranks is ParticipantKind.TEAM:
        return [Link("Members of", name, address.id.with_scope(ROSTER.scope_for(participant_id)))]
    game_id, links = address.rulebook.game_id, []
    if address.season.id is not None and exist_on(address):
        own = small_boards.of_player(game_id, address.season.id, participant_id)
        for scope, team in own.items():
            if scope != address.scope:
                kind, label = ("Team", team) if team else ("League", kind_of(scope).label(scope))
                links.append(Link(kind, label, address.id.with_scope(scope), participant_id))
    return links


def exist_on(address: Address) -> bool:
    return bool(address.rulebook.rules.teams or address.rulebook.league_of(address.season))
