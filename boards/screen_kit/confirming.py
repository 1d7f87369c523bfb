"""The console's side of `boards.confirmation`: a form carries a token for what its page showed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin
from django.utils.safestring import SafeString

from boards import confirmation
from boards.confirmation import Facts, Outdated
from boards.screen_kit.forms import ActionForm
from foundation.http.problems import Problem


class ConfirmedForm(ActionForm):
    """A form whose page shows the facts to confirm. Its template has `form.confirmation`."""

    _token = ""

    def rests_on(self, facts: Facts, ignoring: Collection[str] = ()) -> None:
        """States what the page shows. Raises `Outdated` if it was posted from one that differed."""
        if self.is_bound:
            confirmation.check(self.confirmed, facts, ignoring)
        self._token = confirmation.token(facts)

    @property
    def confirmed(self) -> str:
        """The token that was posted. Pass it to the action, which checks it under its locks."""
        return str(self.data.get("confirmation", ""))

    @property
    def confirmation(self) -> SafeString:
        return _hidden("confirmation", self._token)


class TwoStepForm(ConfirmedForm):
    """A form whose effect depends on its choices: one post previews it, and the next acts.

    Its template has `form.effect_confirmation` beside the effect.
    """

    # The fields that may change between the two posts, since the effect does not depend on them.
    not_choices: tuple[str, ...] = ("reason",)
    _effect_token: str | None = None

    def shows_effect(self, token: str) -> None:
        """`token` is from the preview of this form's choices, which the page now shows."""
        self._effect_token = token

    @property
    def is_shown(self) -> bool:
        return self._effect_token is not None

    @property
    def confirmed_effect(self) -> str | None:
        """The token to pass to the action, or None if these choices must be previewed first."""
        choices, _, token = str(self.data.get("effect_confirmation", "")).partition(" ")
        return token if choices == self._choices_token() else None

    @property
    def effect_confirmation(self) -> str:
        if not self.is_shown:
            return ""
        return _hidden("effect_confirmation", f"{self._choices_token()} {self._effect_token}")

    def choices(self) -> dict[str, Any]:
        """The posted values. A subclass for a page with several forms adds the others' fields."""
        return {field.name: field.data for field in self if field.name not in self.not_choices}

    def _choices_token(self) -> str:
        return confirmation.token({"the choices": ascii(self.choices())})


def posted_token(request: HttpRequest) -> str:
    """The token from a button with no form class, which `parts/confirmation.html` adds."""
    return request.POST.get("confirmation", "")


@contextmanager
def reporting_problems(request: HttpRequest) -> Iterator[None]:
    """Turns a `Problem` into a warning, for a button that always leads back to its page."""
    try:
        yield
    except Problem as problem:
        messages.warning(request, problem.detail)


def fresh_page(request: HttpRequest, outdated: Outdated, path: str | None = None) -> HttpResponse:
    """The page loads anew, so nothing that was chosen on the old one stays chosen."""
    messages.warning(request, outdated.detail)
    return redirect(path or request.get_full_path())


class FreshPageWhenOutdated(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return fresh_page(request, error) if isinstance(error, Outdated) else None


def _hidden(name: str, value: str) -> SafeString:
    return forms.HiddenInput().render(name, value)
