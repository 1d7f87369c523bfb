"""A team's ID and name.

A team is a row among the players, so that standings, results and renames treat it as one. Its ID is
stored after `names.TEAM_MARK`, which no player's ID can hold, so no call about a player finds it.
"""

from datetime import datetime

from msgspec import UNSET, UnsetType

from boards import names
from boards.models import Player
from boards.profiles import players
from foundation.http.problems import Problem
from foundation.http.shapes import Shape


class TeamProfile(Shape):
    """Left out, the name stays as it is; null clears it."""

    name: str | UnsetType | None = UNSET


def find_team(game_id: int, team_id: str) -> Player:
    team = Player.objects.filter(game_id=game_id, external_id=names.TEAM_MARK + team_id).first()
    if team is None:
        raise Problem("not_found", f"The game has no team {team_id}.")
    return team


def save_team(
    game_id: int, team_id: str, profile: TeamProfile, now: datetime
) -> tuple[Player, bool]:
    """Also says whether it is new."""
    stored_id = names.TEAM_MARK + team_id
    return players.save_player(game_id, stored_id, players.Profile(name=profile.name), now)
