"""What a manager says to move a season on."""

from django import forms
from django.http import HttpRequest

from boards.models import Season
from boards.screen_kit.confirming import ConfirmedForm
from boards.screen_kit.fields import ConfirmationField, ReasonField
from boards.screen_kit.forms import posted
from console.screens.seasons.steps import MOVES


class TransitionForm(ConfirmedForm):
    to = forms.ChoiceField(choices=[(state, state) for state in MOVES])
    reason = ReasonField()


class FinalizeForm(ConfirmedForm):
    reason = ReasonField(label="Reason (optional)", required=False)

    def __init__(self, request: HttpRequest, season: Season) -> None:
        super().__init__(posted(request))
        self.fields["confirm"] = ConfirmationField(season.slug)


class RevisionForm(FinalizeForm):
    reason = ReasonField()
