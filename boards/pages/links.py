"""Where a board's page leads from the player or team that was looked up."""

from typing import NamedTuple
from urllib.parse import urlencode

from boards.board_id import BoardId
from boards.pages import small_boards
from boards.reads.address import Address
from boards.scopes import ROSTER, kind_of


class Link(NamedTuple):
    kind: str
    name: str
    board_id: BoardId
    player_id: str | None = None  # Whom to follow there.

    @property
    def query(self) -> str:
        return f"?{urlencode({'player': self.player_id})}" if self.player_id else ""


def from_entrant(address: Address, entrant_id: str, name: str) -> list[Link]:
    """A team's members, or a player's group and teams. Ask only of one whom the viewer can see."""
    rulebook, season = address.rulebook, address.season
    if address.kind.ranks == "team":
        return [Link("Members of", name, address.id.with_scope(ROSTER.scope_for(entrant_id)))]
    if season.id is None or not exist_on(address):
        return []
    return [
        Link(
            "Team" if team_name else "League",
            team_name or kind_of(scope).label(scope),
            address.id.with_scope(scope),
            entrant_id,
        )
        for scope, team_name in small_boards.of_player(
            rulebook.game_id, season.id, entrant_id
        ).items()
        if scope != address.scope
    ]


def exist_on(address: Address) -> bool:
    return bool(address.rulebook.rules.teams or address.rulebook.league_of(address.season))
