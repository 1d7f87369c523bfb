"""A console form that is sent twice acts once, and both requests get the first one's answer.

Django masks the CSRF token afresh for every page, so a form's address and fields identify one
submission from one page. The first request inserts a row for it, and later stores its answer there.
An answer may hold a new key or a session's cookie, so it is encrypted with a key made from those
same fields, which are stored nowhere.
"""

import base64
import time
from contextlib import suppress
from datetime import timedelta

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib import messages
from django.db import DatabaseError
from django.db.models import Q
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from console.models import Submission

# Long enough for a second click or a browser's retry, and too short to fetch a secret again later.
ANSWER_KEPT_FOR = timedelta(minutes=1)
REMEMBERED_FOR = timedelta(days=1)
MAX_WAIT_SECONDS = 20
POLL_SECONDS = 0.05

_BROWSER_COOKIES = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
_SUBMISSION = "flowrank.submission"


class _Answer(msgspec.Struct):
    status: int
    headers: dict[str, str]
    set_cookies: list[str]
    content: bytes
    # The browser's cookies before the answer and after it. A repeat must come with one of the two.
    browsers: list[list[str]]


class _PostedForm:
    """The digest that identifies a posted form, and the cipher for its stored answer."""

    def __init__(self, request: HttpRequest) -> None:
        whole = ascii([request.get_full_path(), sorted(request.POST.lists())])
        self.digest = salted_hmac("submission", whole, algorithm="sha256").hexdigest()
        key = salted_hmac("answer", whole, algorithm="sha256").digest()
        self.cipher = Fernet(base64.urlsafe_b64encode(key))


class ActOnce(MiddlewareMixin):
    """List this before the session and CSRF middleware, so it can store the cookies they set."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if not _is_form_from_a_page(request):
            return None
        sent, gives_up_at = _PostedForm(request), time.monotonic() + MAX_WAIT_SECONDS
        _forget_old_and_refused(sent)
        while time.monotonic() < gives_up_at:
            row, is_first = Submission.objects.get_or_create(digest=sent.digest)
            if is_first:
                request.META[_SUBMISSION] = sent
                return None
            if row.has_acted is not None:
                return _same_answer(request, sent, row)
            time.sleep(POLL_SECONDS)
        return _notice("It has not been answered yet. Look at whether it took effect")

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if sent := request.META.get(_SUBMISSION):
            row = Submission.objects.filter(digest=sent.digest)
            # If storing fails, still answer: this may be the only time that a secret is shown.
            with suppress(DatabaseError):
                if isinstance(response, HttpResponse):
                    answer = sent.cipher.encrypt(_encoded_answer(request, response))
                    row.update(has_acted=_has_acted(request, response), encrypted_answer=answer)
                else:
                    row.delete()  # A download.
        return response


def _is_form_from_a_page(request: HttpRequest) -> bool:
    """A script may send the bare CSRF cookie as its token, which is shorter than a page's.

    That token is the same every time, so it cannot tell a repeat from a new request.
    """
    return (
        request.method == "POST"
        and request.path.startswith(reverse("admin:index"))
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
    )


def _forget_old_and_refused(sent: _PostedForm) -> None:
    """A form that was refused has changed nothing, so sending it again later is a new attempt."""
    is_spent = Q(digest=sent.digest) | Q(received_at__lt=Now() - ANSWER_KEPT_FOR)
    is_old = Q(received_at__lt=Now() - REMEMBERED_FOR)
    Submission.objects.filter(Q(is_spent, has_acted=False) | is_old).delete()


def _has_acted(request: HttpRequest, response: HttpResponse) -> bool:
    """A form that has acted shows a secret, or redirects with no complaint."""
    if response.status_code == 200:
        return b" data-shown-once=" in response.content
    if response.status_code != 302 or response["Location"].startswith(reverse("admin:login")):
        return False
    levels = {
        each.level for each in getattr(messages.get_messages(request), "_queued_messages", [])
    }
    return messages.SUCCESS in levels or not levels & {messages.WARNING, messages.ERROR}


def _encoded_answer(request: HttpRequest, response: HttpResponse) -> bytes:
    set_now = {name: cookie.value for name, cookie in response.cookies.items()}
    answer = _Answer(
        response.status_code,
        dict(response.headers),
        [cookie.OutputString() for cookie in response.cookies.values()],
        response.content,
        [_browser(request.COOKIES), _browser(request.COOKIES | set_now)],
    )
    return msgspec.msgpack.encode(answer)


def _same_answer(request: HttpRequest, sent: _PostedForm, row: Submission) -> HttpResponse:
    with suppress(InvalidToken):  # The answer is older than ANSWER_KEPT_FOR.
        packed = sent.cipher.decrypt(
            bytes(row.encrypted_answer), int(ANSWER_KEPT_FOR.total_seconds())
        )
        answer = msgspec.msgpack.decode(packed, type=_Answer)
        if _browser(request.COOKIES) in answer.browsers:
            response = HttpResponse(answer.content, status=answer.status, headers=answer.headers)
            for cookie in answer.set_cookies:
                response.cookies.load(cookie)
            return response
    return _notice("Nothing more was done. Go back and reload the page")


def _browser(cookies: dict[str, str]) -> list[str]:
    return [cookies.get(name, "") for name in _BROWSER_COOKIES]


def _notice(advice: str) -> HttpResponse:
    words = {"heading": "This form was sent before", "advice": f"{advice} before you send another."}
    return HttpResponse(render_to_string("refused.html", words), status=409)
