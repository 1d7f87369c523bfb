"""The limits on wrong passwords. django-axes counts them, for each username at each address."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import authenticate
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from unfold.forms import AuthenticationForm

from foundation.http import address

FAILURES_FROM_ANYWHERE = 50
KNOWN_BROWSER_COOKIE = "known_browser"
KNOWN_FOR = timedelta(days=365)


class SignInForm(AuthenticationForm):  # type: ignore[misc]
    def clean(self) -> Any:
        username = self.cleaned_data.get("username", "")
        if _is_over_limit_everywhere(self.request, username):
            # django-axes's middleware then answers with `locked_out`.
            self.request.axes_locked_out = True
            self.request.axes_credentials = {"username": username}
            raise self.get_invalid_login_error()
        with _one_at_a_time(self.request, username):
            try:
                return super().clean()
            except ValidationError as error:
                refusal = error  # Raising inside the transaction would undo the failure's count.
        raise refusal


def _is_over_limit_everywhere(request: HttpRequest, username: str) -> bool:
    """The limit on a username's wrong passwords from all addresses together.

    It spares a browser in which that user has signed in before, so a stranger cannot lock them out.
    """
    if request.get_signed_cookie(KNOWN_BROWSER_COOKIE, None, salt=username, max_age=KNOWN_FOR):
        return False
    since = timezone.now() - settings.AXES_COOLOFF_TIME
    recent = AccessAttempt.objects.filter(username=username, attempt_time__gt=since)
    failures = recent.aggregate(total=Sum("failures_since_start", default=0))["total"]
    return bool(failures >= FAILURES_FROM_ANYWHERE)


class RememberBrowser(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        is_signing_in = request.method == "POST" and request.path == reverse("admin:login")
        if is_signing_in and request.user.is_authenticated:
            response.set_signed_cookie(
                KNOWN_BROWSER_COOKIE,
                "yes",
                salt=request.user.get_username(),
                max_age=KNOWN_FOR,
                path=request.path,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response


def is_correct(request: HttpRequest, password: str) -> bool:
    """Checks the signed-in user's password. A wrong one counts as it would at sign-in."""
    username = request.user.get_username()
    with _one_at_a_time(request, username):
        return authenticate(request, username=username, password=password) is not None


def locked_out(
    request: HttpRequest, response: HttpResponse, credentials: dict[str, Any]
) -> HttpResponse:
    """What django-axes answers in place of `response`."""
    attempts = AccessAttempt.objects.filter(
        username=credentials["username"], ip_address=address.of_client(request)
    )
    last = max(attempts.values_list("attempt_time", flat=True), default=timezone.now())
    return wait_page(request, "passwords", last + settings.AXES_COOLOFF_TIME)


def wait_page(request: HttpRequest, wrong: str, until: datetime) -> HttpResponse:
    seconds = max(1, math.ceil((until - timezone.now()).total_seconds()))
    context = admin.site.each_context(request) | {
        "title": f"Too many wrong {wrong}",
        "wrong": wrong,
        "seconds": seconds,
        "minutes": math.ceil(seconds / 60),
    }
    response = render(request, "console/sign_in/wait.html", context, status=429)
    response["Retry-After"] = seconds
    return response


@contextmanager
def _one_at_a_time(request: HttpRequest, username: str) -> Iterator[None]:
    """django-axes counts a failure after the check, so guesses sent at once would all be tried."""
    with transaction.atomic(), connection.cursor() as cursor:
        name = f"sign-in {address.of_client(request)} {username}"
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        yield
