"""The limit on a username's wrong passwords from all addresses together.

It spares a browser in which that user has signed in before, so a stranger cannot lock them out.
"""

from datetime import timedelta

from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

FAILURES_FROM_ANYWHERE = 50
COOKIE = "known_browser"
KNOWN_FOR = timedelta(days=365)


def must_wait(request: HttpRequest, username: str) -> bool:
    if request.get_signed_cookie(COOKIE, None, salt=username, max_age=KNOWN_FOR):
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
                COOKIE,
                "yes",
                salt=request.user.get_username(),
                max_age=KNOWN_FOR,
                path=request.path,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response
