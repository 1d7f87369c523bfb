"""A tournament's entrants: who they are, and entering or withdrawing one."""

from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.http import QueryDict

from boards import audit, confirmation, locks, names
from boards.models import Entrant, Season
from boards.profiles.players import find_or_add_player
from boards.rules.entrants import set_entered
from boards.screen_kit.forms import ActionForm
from boards.screen_kit.typed import TypedIdField, has_player


class EntrantFilter(ActionForm):
    def __init__(self, data: QueryDict, season: Season) -> None:
        super().__init__(data)
        self._season, is_known = season, partial(has_player, season.mode.game)
        self.fields["player"] = TypedIdField(is_known, label="Player ID", required=False)

    def entrants(self) -> QuerySet[Entrant]:
        season = self._season
        rows = Entrant.objects.filter(season=season).select_related("player")
        if not self.is_valid():
            return rows.none()
        if player_id := self.cleaned_data["player"]:
            return rows.filter(player__game=season.mode.game_id, player__external_id=player_id)
        return rows


def entry_facts(entrant: Entrant | None) -> confirmation.Facts:
    return {"the player's entry": entrant and [entrant.id, entrant.is_entered]}


@transaction.atomic
def change_entry(
    actor: audit.Actor,
    season: Season,
    player_id: str,
    is_entered: bool,
    now: datetime,
    confirmed: str,
) -> None:
    """An entry made in the console is audited. Those from game servers are too many to audit."""
    mode = season.mode
    locks.share_rules([mode.id])
    player, _ = find_or_add_player(
        mode.game_id, names.opaque_id("A player ID", player_id), lock=True
    )
    entrant = Entrant.objects.select_for_update().filter(season=season, player=player).first()
    confirmation.check(confirmed, entry_facts(entrant))
    set_entered(mode.id, season.slug, player_id, is_entered, now)
    action = "entrant.enter" if is_entered else "entrant.withdraw"
    audit.record(actor, mode.game_id, action, f"{mode.slug}:{season.slug}", player=player.id)
