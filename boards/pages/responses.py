"""How every public page is sent: its headers, and what stands in for one that cannot be shown."""

import functools
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe
from redis import RedisError

from boards import restores
from foundation.http.problems import Problem
from foundation.stores.fairness import Overloaded
from foundation.stores.postgres import DATABASE_DOWN

log = logging.getLogger(__name__)

View = Callable[..., Coroutine[Any, Any, HttpResponse]]

THEMES = ("auto", "light", "dark")
RETRY_SECONDS = 5
MISSING_RETRY_SECONDS = 20
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)


def is_embedded(request: HttpRequest) -> bool:
    return request.path.startswith("/boards/") and request.GET.get("embed") in ("1", "true")


def kept_from(request: HttpRequest, *parameters: str) -> QueryDict:
    """Copies the named parameters from the page's URL, for a link that must keep them."""
    kept = QueryDict(mutable=True)
    kept.update({name: request.GET[name] for name in parameters if request.GET.get(name)})
    return kept


def render(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Renders without the request, so no session is read and staff see what anyone sees."""
    embedded, theme = is_embedded(request), request.GET.get("theme")
    frame = {
        "embedded": embedded,
        "theme": theme if theme in THEMES else "auto",
        # A refused value is not passed on.
        "looks": kept_from(request, *(("rows", "theme") if status != 400 else ())),
    }
    html = render_to_string(f"public/{template}.html", frame | context)
    response = HttpResponse(html, status=status)
    response["Content-Security-Policy"] = _POLICY + ("" if embedded else "; frame-ancestors 'none'")
    response.xframe_options_exempt = embedded
    if status == 503:
        response["Retry-After"] = RETRY_SECONDS
    return response


def problem_page(request: HttpRequest, status: int, **context: Any) -> HttpResponse:
    """Except after a 400, the page keeps trying to load its board: see `boards/redraw.js`."""
    if status != 400:
        is_missing = status == 404 and not context.get("between_seasons")
        context["retry_seconds"] = MISSING_RETRY_SECONDS if is_missing else RETRY_SECONDS
    return render(request, "problem", context | {"status": status}, status)


def public_page(view: View) -> View:
    @functools.wraps(view)
    async def answer(request: HttpRequest, **parts: str) -> HttpResponse:
        try:
            await restores.refuse_reader_during_hold()
            return await view(request, **parts)
        except Problem as problem:
            # A private mode and a missing one are both 401 to a stranger.
            status = {401: 404, 409: 400}.get(problem.status, problem.status)
            detail = problem.body().detail if status == 400 else ""
        except (*DATABASE_DOWN, RedisError, Overloaded) as error:
            log.warning("A page could not be read: %r", error)
            status, detail = 503, ""
        return problem_page(request, status, detail=detail)

    return require_safe(answer)
