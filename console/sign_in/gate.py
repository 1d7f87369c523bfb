"""Keeps a user who has a second factor out of the console until they have given a code."""

from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_otp import DEVICE_ID_SESSION_KEY

from console.sign_in import second_factor

_OPEN_VIEWS = {"admin:login", "admin:logout", "sign_in:code"}


class SecondFactorGate(MiddlewareMixin):
    """Guards every path under the console, so that a new page needs no check of its own."""

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        view = request.resolver_match and request.resolver_match.view_name
        in_console = request.path.startswith(reverse("admin:index"))
        if in_console and view not in _OPEN_VIEWS and needs_code(request):
            return redirect_to_login(request.get_full_path(), reverse("sign_in:code"))
        return None


def needs_code(request: HttpRequest) -> bool:
    """Whether the user must still give a code, even if they signed in before they had an app."""
    app = second_factor.app_of(request.user) if isinstance(request.user, User) else None
    return app is not None and request.session.get(DEVICE_ID_SESSION_KEY) != app.persistent_id


def let_in(request: HttpRequest, user: User) -> None:
    if app := second_factor.app_of(user):
        request.session.cycle_key()  # A stolen copy of the earlier cookie must not get in too.
        request.session[DEVICE_ID_SESSION_KEY] = app.persistent_id
