"""Form fields that choose events, for the moderators' screens and the event log's."""

from typing import Any

from django import forms

from boards.screen_kit import staff
from boards.screen_kit.typed import TypedIdField, has_player
from scoring.event_log.events import find_event, list_events


class UtcField(forms.DateTimeField):
    def __init__(self, label: str, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")
        super().__init__(label=f"{label} (UTC)", widget=widget, **options)


def producer_field(form: forms.Form) -> TypedIdField:
    """The form must have a `game` field before this one."""

    def has_sent_lately(typed: str) -> bool:
        game = form.cleaned_data.get("game")
        return bool(game and list_events(staff.reader(game), producer_id=typed, limit=1).events)

    return TypedIdField(has_sent_lately, label="Producer ID", required=False)


def player_or_event_field(form: forms.Form, label: str) -> TypedIdField:
    """The form must have a `game` field before this one."""

    def is_known(typed: str) -> bool:
        game = form.cleaned_data.get("game")
        return has_player(game, typed) or bool(game and find_event(staff.reader(game), typed))

    return TypedIdField(is_known, label=label, required=False)
