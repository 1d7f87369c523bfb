"""A team's ID and name."""

from msgspec import UNSET, UnsetType

from boards import names, wakeups
from boards.models import Team
from foundation.http.problems import Problem
from foundation.http.shapes import Shape


class TeamProfile(Shape):
    """If `name` is left out, it stays as it is. Null clears it."""

    name: str | UnsetType | None = UNSET


def find_team(game_id: int, team_id: str) -> Team:
    team = Team.objects.filter(game_id=game_id, external_id=team_id).first()
    if team is None:
        raise Problem("not_found", f"The game has no team {team_id}.")
    return team


def save_team(game_id: int, team_id: str, profile: TeamProfile) -> tuple[Team, bool]:
    fields = {}
    if profile.name is not UNSET:
        fields["name"] = names.display_name("name", profile.name) if profile.name else None
    team, is_new = Team.objects.update_or_create(fields, game_id=game_id, external_id=team_id)
    if not is_new:
        wakeups.after_player_change()
    return team, is_new
