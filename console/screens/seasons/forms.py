"""The forms that move a season to its next state, finalize it and revise it."""

from django import forms
from django.http import HttpRequest

from boards.models import Season
from boards.screen_kit.confirming import ConfirmedForm
from boards.screen_kit.fields import ConfirmationField, ReasonField
from boards.screen_kit.forms import posted
from console.screens.seasons.steps import TRANSITIONS


class TransitionForm(ConfirmedForm):
    to = forms.ChoiceField(choices=[(state, state) for state in TRANSITIONS])
    reason = ReasonField()


class FinalizeForm(ConfirmedForm):
    reason = ReasonField(label="Reason (optional)", required=False)

    def __init__(self, request: HttpRequest, season: Season) -> None:
        super().__init__(posted(request))
        self.fields["confirm"] = ConfirmationField(season.slug)


class RevisionForm(FinalizeForm):
    reason = ReasonField()
