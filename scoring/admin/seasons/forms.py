"""What a manager says to move a season on."""

from django import forms
from django.http import HttpRequest

from boards.admin.kit.fields import ConfirmationField, ReasonField
from boards.admin.kit.forms import ActionForm, posted
from boards.models import Season
from scoring.admin.seasons.steps import MOVES


class TransitionForm(ActionForm):
    # Named, so that a second click or a page left open cannot take the step after it.
    to = forms.ChoiceField(choices=[(state, state) for state in MOVES])
    reason = ReasonField()


class FinalizeForm(ActionForm):
    reason = ReasonField(label="Reason (optional)", required=False)

    def __init__(self, request: HttpRequest, season: Season) -> None:
        super().__init__(posted(request))
        self.fields["confirm"] = ConfirmationField(season.slug)


class RevisionForm(FinalizeForm):
    reason = ReasonField()
    # The revision that the page compared with, so that sending it twice makes only one more.
    after = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, season: Season) -> None:
        super().__init__(request, season)
        self.initial["after"] = self._latest = season.revision

    def clean(self) -> None:
        if self.cleaned_data.get("after") != self._latest:
            raise forms.ValidationError(
                f"Revision {self._latest} was made after you opened this page. Open it again."
            )
