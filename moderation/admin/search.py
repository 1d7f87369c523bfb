"""Finding a player by ID, by the start of their name, or by the ID of one of their events."""

from typing import Any

from django.http import HttpRequest

from boards.models import Player
from boards.profiles import name_search
from boards.screen_kit import staff
from boards.screen_kit.lists import PAGE_ROWS, GameFilter
from foundation.http.shapes import readable
from moderation.admin.event_fields import player_or_event_field
from scoring.event_log.events import find_event


class SearchForm(GameFilter):
    """IDs mean something only inside a game, so one is always chosen."""

    def __init__(self, request: HttpRequest) -> None:
        first = staff.games(request).first()
        super().__init__(request, game=first.slug if first else "")
        self.fields["game"].empty_label = None  # type: ignore[attr-defined]
        self.fields["q"] = player_or_event_field(self, "Player ID, name or event ID")
        self.fields["q"].widget.attrs["autofocus"] = True

    def results(self) -> dict[str, Any]:
        if not (self.is_valid() and self.cleaned_data["game"] and self.cleaned_data["q"]):
            return {}
        game, asked = self.cleaned_data["game"], self.cleaned_data["q"]
        players = Player.objects.filter(game=game)
        exact = players.filter(external_id=asked)
        named = list(name_search.named(players, asked.strip() or asked)[: PAGE_ROWS + 1])
        found: dict[str, Any] = {
            "players": list(dict.fromkeys([*exact, *named[:PAGE_ROWS]])),
            "has_more": len(named) > PAGE_ROWS,
        }
        event = find_event(staff.reader(game), asked)
        if event and event.player_id is not None:
            owner = players.filter(external_id=event.player_id).first()
            found |= {"event": readable(event), "owner": owner}
        return found
