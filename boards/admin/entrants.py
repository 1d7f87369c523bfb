"""A tournament's entrants: who they are, and entering or withdrawing one."""

from datetime import datetime

from django import forms
from django.db import transaction
from django.db.models import QuerySet

from boards import audit, names
from boards.admin.kit.forms import ActionForm
from boards.models import Entrant, Player, Season
from boards.rules.entrants import set_entered
from leaderboard_site.http.problems import Problem


class EntrantFilter(ActionForm):
    player = forms.CharField(label="Player ID", required=False, strip=False)

    def entrants(self, season: Season) -> QuerySet[Entrant]:
        rows = Entrant.objects.filter(season=season).select_related("player")
        if not self.is_valid():
            return rows.none()
        if player_id := self.cleaned_data["player"]:
            return rows.filter(player__game=season.mode.game_id, player__external_id=player_id)
        return rows


@transaction.atomic
def change_entry(
    actor: audit.Actor, season: Season, player_id: str, is_entered: bool, now: datetime
) -> None:
    """Audited, unlike a game server's entries, which are as many as its players."""
    mode = season.mode
    set_entered(mode.id, season.slug, names.opaque_id("A player ID", player_id), is_entered, now)
    player = Player.objects.filter(game_id=mode.game_id, external_id=player_id).first()
    if player is None:
        raise Problem("not_found", "The game has no such player.")
    action = "entrant.enter" if is_entered else "entrant.withdraw"
    audit.record(actor, mode.game_id, action, f"{mode.slug}:{season.slug}", player=player.id)
