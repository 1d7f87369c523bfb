"""Forms that are posted twice: first to show their effect, then to have it."""

import hashlib
import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.utils import timezone

from boards import names
from boards.admin.kit import staff
from boards.admin.kit.forms import ActionForm, posted
from boards.models import Game
from boards.reads.readable import readable
from leaderboard_site.http.problems import Problem
from moderation.decisions.decide import Decided
from moderation.decisions.log import Ruling
from moderation.decisions.preview import Move, Preview, preview

_NOT_THE_CHOICE = ("reason", "key", "shown", "shown_at")


class ShownFirstForm(ActionForm):
    """It counts as confirmed only if it comes back with the very choices that were shown."""

    key = forms.CharField(widget=forms.HiddenInput, max_length=64, initial=secrets.token_hex)
    shown = forms.CharField(widget=forms.HiddenInput, required=False)
    shown_at = forms.DateTimeField(widget=forms.HiddenInput, required=False)

    def __init__(self, request: HttpRequest, *, blank: bool = False, **options: Any) -> None:
        """`blank` is for a page on which another form was posted."""
        super().__init__(None if blank else posted(request), **options)
        self.actor, self.now = staff.actor(request), timezone.now()
        self.is_shown = False
        # A script asks for the effect as the choices change, before there is a reason.
        self.effect_alone = "effect_alone" in request.POST
        self.fields["reason"].required = not self.effect_alone

    def clean(self) -> None:
        if any(field.errors for field in self.hidden_fields()):
            raise forms.ValidationError("This form is damaged. Load the page again.")

    def field_for(self, api_path: str) -> str | None:
        name = super().field_for(api_path)
        return None if name is None or self[name].is_hidden else name

    @property
    def choices_digest(self) -> str:
        chosen = [each for each in self.cleaned_data.items() if each[0] not in _NOT_THE_CHOICE]
        return hashlib.sha256(ascii(chosen).encode()).hexdigest()[:32]

    @property
    def is_confirmed(self) -> bool:
        sent = self.cleaned_data
        matches = sent["shown"] == self.choices_digest and sent["shown_at"] is not None
        return matches and not self.effect_alone

    @property
    def as_of(self) -> datetime:
        """When the effect was shown. Times count from it, so a double click asks the same twice."""
        return min(self.cleaned_data["shown_at"], self.now) if self.is_confirmed else self.now

    @property
    def idempotency_key(self) -> str:
        sent = self.cleaned_data
        return f"{sent['key']} {self.choices_digest} {sent['shown_at']} {sent['reason']!a}"

    def ruling(self, game: Game) -> Ruling:
        reason = self.cleaned_data["reason"] or "Not yet given"
        correct_final = self.cleaned_data.get("correct_final", False)
        return Ruling(self.actor, game.id, bytes(game.secret), reason, self.now, correct_final)


class PreviewedForm(ShownFirstForm):
    """For one decision, whose effect is its preview."""

    correct_final = forms.BooleanField(
        label="Correct final seasons too",
        required=False,
        help_text="Each one that changes gets a new revision of its results and rewards.",
    )

    def __init__(self, request: HttpRequest, **options: Any) -> None:
        super().__init__(request, **options)
        self.effect: Preview | None = None
        if not request.user.has_perm("boards.revise_season"):
            if "correct_final" in request.POST:
                raise PermissionDenied
            del self.fields["correct_final"]

    @property
    def moves(self) -> list[tuple[Move, bool, list[str]]]:
        """Each distinct move, whether it is their team's, and the boards on which it happens."""
        grouped: dict[object, tuple[Move, bool, list[str]]] = {}
        for move in self.effect.moves if self.effect else []:
            alike = msgspec.structs.astuple(msgspec.structs.replace(move, board_id=""))
            is_team = move.board_id.endswith(f":{names.TEAMS}")
            *_, boards = grouped.setdefault((alike, is_team), (move, is_team, []))
            boards.append(move.board_id.partition(":")[2])
        return list(grouped.values())

    def weigh(self, take: Callable[[], Decided]) -> Decided | None:
        """Takes the decision if it is confirmed. Otherwise it leaves the effect, or errors."""

        def take_unless_taken() -> Decided:
            decided = take()
            earlier = None if decided.correction else decided.decision
            if earlier and not (self.is_confirmed and earlier.actor == self.actor):
                detail = f"This has been done already, by {earlier.actor} in {earlier}."
                raise Problem("state_conflict", detail)
            return decided

        if self.is_valid():
            with self.showing_problems():
                if self.is_confirmed:
                    return take_unless_taken()
                self.effect, self.is_shown = readable(preview(take_unless_taken)), True
        return None
