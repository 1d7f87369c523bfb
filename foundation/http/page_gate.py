"""Limits the requests that reach Django's own handler, which has no limits of its own.

That handler stores a body of any size before it looks at who sent it, starts a thread and a
database connection for every request, and fails on some headers before it can answer 400.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.http import parse_header_parameters

from foundation.http import caching
from foundation.http.messages import ApiRequest, Receive, Reply, Send
from foundation.http.problems import Problem, invalid
from foundation.http.views import as_problem, problem_reply
from foundation.stores.fairness import FairSemaphore, LaneQuota, Overloaded, lane

Message = Mapping[str, Any]

MAX_RUNNING = 12
MAX_WAITING = 200
# A page asks for many files at once. They are quick, and need no database connection.
MAX_RUNNING_FILES = 8
MAX_WAITING_FILES = 2_000
# A download keeps a thread and a database connection for as long as its client takes.
MAX_DOWNLOADS = 4
MAX_WAIT_SECONDS = 10
# The delay is random in this range, so that refused visitors do not all retry at once.
REFRESH_SECONDS = (5, 10)


class PageRequest(ApiRequest):
    # Anyone may post to a page, so page bodies have a limit apart from that of the API's bodies.
    quota = LaneQuota(32 * 1024 * 1024)


class PageGate:
    """`admit_anonymous` raises a `Problem` for a visitor who may not have a public page now."""

    def __init__(
        self,
        pages: Callable[[Any, Any, Any], Awaitable[None]],
        admit_anonymous: Callable[[ApiRequest], None],
    ) -> None:
        self._pages = pages
        self._admit_anonymous = admit_anonymous
        self._page_slots = FairSemaphore(MAX_RUNNING, max_waiting=MAX_WAITING)
        self._file_slots = FairSemaphore(MAX_RUNNING_FILES, max_waiting=MAX_WAITING_FILES)
        self._download_slots = FairSemaphore(MAX_DOWNLOADS, max_waiting=0)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request = PageRequest(scope, receive)
        lane.set(kind := _lane_of(request.path))
        slots = self._file_slots if kind == "files" else self._page_slots
        async with AsyncExitStack() as running, AsyncExitStack() as downloading:
            running.callback(request.release)
            try:
                if kind == "pages":
                    self._admit_anonymous(request)
                _check(scope)
                unread = [{"type": "http.request", "body": await request.content()}]
                await running.enter_async_context(slots.acquired(MAX_WAIT_SECONDS))
            except (Problem, Overloaded) as refusal:
                await request.discard_body()
                await _send(_refusal(request, as_problem(refusal)), send)
                return

            is_refused = asyncio.Event()

            async def replay() -> Message:
                if not unread and request.method == "POST":
                    # A second click hangs up on the first. If Django heard of that, it would stop
                    # halfway, and never store the answer that the second is waiting for.
                    await is_refused.wait()
                return unread.pop() if unread else await receive()

            async def send_freely(message: Message) -> None:
                await running.aclose()  # Someone who reads slowly must not keep a slot.
                if _begins_download(message):
                    try:
                        await downloading.enter_async_context(self._download_slots.acquired())
                    except Overloaded as refusal:
                        await _send(_refusal(request, as_problem(refusal)), send)
                        is_refused.set()
                        # Django now hears a disconnect, cancels this, and closes its connections.
                        await asyncio.Future()
                await send(_with_caching(request, message) if "status" in message else message)

            await self._pages(scope, replay, send_freely)


def _with_caching(request: ApiRequest, start: Message) -> Message:
    """Console pages and static files have headers of their own. Unmarked pages could be kept."""
    if any(name.lower() == b"cache-control" for name, _ in start["headers"]):
        return start
    is_shared = is_public_page(request.path) and caching.may_share(request, start["status"])
    added = caching.SHARED if is_shared else caching.PRIVATE
    return {**start, "headers": [*start["headers"], *added]}


def _begins_download(message: Message) -> bool:
    names = {name.lower() for name, _ in message.get("headers", ())}
    return b"content-disposition" in names and b"content-length" not in names


def is_public_page(path: str) -> bool:
    return path == "/" or path.startswith("/boards/")


def _lane_of(path: str) -> str:
    if path.startswith(settings.STATIC_URL):
        return "files"
    return "console" if path.startswith("/admin/") else "pages"


def _check(scope: Message) -> None:
    most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
    if scope["query_string"].count(b"&") >= most:
        raise invalid("query", f"must have at most {most:,} parameters")
    kinds = b",".join(value for name, value in scope["headers"] if name == b"content-type")
    try:
        parse_header_parameters(kinds.decode("latin-1"))
    except (ValueError, LookupError):
        raise invalid("Content-Type", "cannot be read") from None


def _refusal(request: ApiRequest, problem: Problem) -> Reply:
    """A browser gets a page. A public page retries in place: see `boards/redraw.js`."""
    answer = problem_reply(problem)
    if b"text/html" not in request.raw_headers.get(b"accept", b""):
        return answer
    headers = dict(answer.headers) | {b"content-type": b"text/html; charset=utf-8"}
    retry_seconds = None
    if b"retry-after" not in headers:
        heading, advice = problem.body().title, problem.body().detail
    elif request.method == "GET":
        if is_public_page(request.path):
            retry_seconds = random.randint(*REFRESH_SECONDS)
        else:
            headers[b"refresh"] = b"%d" % random.randint(*REFRESH_SECONDS)
        heading, advice = "Back in a moment", "This page will try again by itself."
    else:  # A refresh would drop what the form held.
        heading, advice = "The server is busy", "Nothing was changed. Reload to send it again."
    context = {"heading": heading, "advice": advice, "retry_seconds": retry_seconds}
    page = render_to_string("refused.html", context)
    return Reply(answer.status, page.encode(), list(headers.items()))


async def _send(answer: Reply, send: Send) -> None:
    headers = [*answer.headers, *caching.PRIVATE]
    await send({"type": "http.response.start", "status": answer.status, "headers": headers})
    await send({"type": "http.response.body", "body": answer.body})
