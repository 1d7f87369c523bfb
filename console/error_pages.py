"""The pages for 400, 403, 404 and 500: in the console's frame for staff, else in the public one."""

import logging

from django.conf import settings
from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from boards.pages import responses
from console.sign_in.gate import needs_code
from foundation.http.page_gate import is_public_page

log = logging.getLogger(__name__)

_STOCK_NOT_FOUND = "matches the given query."


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = (
        "Check the address. If you sent a form, it may have been too large. If every page says "
        "this, the server's ALLOWED_HOSTS setting may lack the name in the address."
    )
    return _page(request, 400, "The request could not be read", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "Your account lacks the permission for this. An administrator can give it to you."
    return _page(request, 403, "You may not open this page", advice)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = (
        "Nothing was changed. This happens if you signed in again after opening the form, or if "
        "your browser blocks this site's cookies. Go back, reload the page, and send it again."
    )
    return _page(request, 403, "The form has expired", advice)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """A view's own reason is shown. Django's would name a model or list the URL patterns."""
    reason = str(exception) if type(exception) is Http404 else ""
    if not reason or reason.endswith(_STOCK_NOT_FOUND):
        reason = "The address may be mistyped, or what it names may be gone or not open to you."
    return _page(request, 404, "Page not found", reason)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_public_page(request.path):
        return responses.problem_page(request, 500)
    advice = (
        "If you were saving a change, it may or may not have been made. Look at the page or the "
        "audit trail before you send it again. The server's log has the cause."
    )
    return _page(request, 500, "The server met an error", advice)


def _page(request: HttpRequest, status: int, heading: str, advice: str) -> HttpResponse:
    context = {"title": heading, "advice": advice, "status": status}
    try:
        if _is_for_staff(request):
            # A script may have made this request, so waiting messages are kept for the next page.
            frame = {**admin.site.each_context(request), "messages": ()}
            return render(request, "console/error.html", frame | context, status=status)
    except Exception as error:  # Whatever broke the page may break the console's frame too.
        log.warning("The console's error page could not be drawn: %r", error)
    return responses.render(request, "error", context, status)


def _is_for_staff(request: HttpRequest) -> bool:
    if is_public_page(request.path) or request.path.startswith(settings.STATIC_URL):
        return False
    # A request that is refused early has no user yet.
    is_staff = hasattr(request, "user") and admin.site.has_permission(request)
    return is_staff and not needs_code(request)
