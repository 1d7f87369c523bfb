"""Passes a request to the owner and gives its answer. Nothing is queued, and nothing is retried."""

import logging
import string
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from urllib.parse import quote

import httpx

from boards.access import lanes
from boards.access.authentication import bearer, identify
from foundation.http.address import client_address
from foundation.http.messages import ApiRequest, Reply
from foundation.http.problems import Problem
from foundation.http.streaming import streamed
from foundation.http.views import READS
from foundation.monitoring.logs import OnceASecond, request_id
from foundation.regions import serving
from foundation.regions.role import RegionRole
from foundation.stores.fairness import FairSemaphore
from foundation.stores.postgres import CHANGE_TIMEOUT_SECONDS, DATABASE_DOWN

log = logging.getLogger(__name__)
log.addFilter(OnceASecond())

FORWARDED_BY = b"x-flowrank-forwarded-by"
MAX_AT_ONCE = 100
MAX_WAITING = 2_000
WAIT_SECONDS = 5
# An answer with no Content-Length, such as a player's export, is streamed once it exceeds this.
MAX_BUFFERED_BYTES = 256 * 1024
# This is longer than the owner's own timeout, so that the owner's error arrives first.
TIMEOUT = httpx.Timeout(CHANGE_TIMEOUT_SECONDS + 5, connect=2)

_ASKED = {b"authorization", b"content-type", b"idempotency-key", b"if-none-match"}
_ANSWERED = {b"allow", b"content-type", b"etag", b"location", b"retry-after", b"www-authenticate"}


class Forwarder:
    def __init__(self, here: RegionRole) -> None:
        self._here = here
        self._slots = FairSemaphore(MAX_AT_ONCE, max_waiting=MAX_WAITING)
        # A bare transport keeps no cookies and follows no redirects.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=MAX_AT_ONCE)
        self._transport = httpx.AsyncHTTPTransport(limits=limits, trust_env=False)

    async def forward(self, request: ApiRequest) -> Reply:
        """Sends the request to the owning region, which checks the credential and rate limits."""
        if FORWARDED_BY in request.raw_headers:
            detail = f"The region {self._here.region} does not own writes. Send this again."
            raise Problem("unavailable", detail)
        await _enter_lane(request)
        owner, url = self._here.ownership.owner, serving.address_of_owner(self._here)
        # A URL would be normalised, so the target is passed raw. Only what httpx refuses is quoted.
        target = quote(request.target, safe=string.punctuation).encode()
        onward = httpx.Request(
            str(request.method),
            url,
            headers=self._headers(request),
            content=await request.content(),
            extensions={"target": target, "timeout": TIMEOUT.as_dict()},
        )
        try:
            async with self._slots.acquired(WAIT_SECONDS):
                answer = await self._transport.handle_async_request(onward)
                rest = answer.aiter_bytes()
                body = await _read_start(answer, rest)
        except httpx.LocalProtocolError:  # Its text quotes the header, which may be a credential.
            raise Problem("invalid_request", "A header holds a control character.") from None
        except httpx.TransportError as error:
            log.warning("The region %s could not be reached: %r", owner, error)
            raise _unreachable(owner, request) from None
        is_problem = answer.headers.get("content-type") == "application/problem+json"
        if not (answer.is_success or answer.status_code == 304 or is_problem):
            await answer.aclose()
            raise _unreachable(owner, request)  # A proxy answered in the owner's place.
        named = ((name.lower(), value) for name, value in answer.headers.raw)
        headers = [each for each in named if each[0] in _ANSWERED]
        if answer.is_closed:
            return Reply(answer.status_code, body, headers)
        # The slot is released before streaming, so that slow readers keep no write waiting.
        return streamed(answer.status_code, headers, partial(_chunks_of, answer, body, rest))

    def _headers(self, request: ApiRequest) -> list[tuple[bytes, bytes]]:
        return [
            *((name, sent.strip()) for name, sent in request.raw_headers.items() if name in _ASKED),
            (FORWARDED_BY, self._here.region.encode()),
            (b"x-forwarded-for", str(client_address(request) or "unknown").encode()),
            (b"x-request-id", request_id.get()),
        ]


async def _read_start(answer: httpx.Response, chunks: AsyncIterator[bytes]) -> bytes:
    """Buffers the start of the body. `answer.is_closed` then tells whether that was all of it."""
    start = bytearray()
    async for chunk in chunks:
        start += chunk
        if len(start) > MAX_BUFFERED_BYTES and "content-length" not in answer.headers:
            break
    return bytes(start)


async def _chunks_of(
    answer: httpx.Response, start: bytes, rest: AsyncIterator[bytes]
) -> AsyncGenerator[bytes, None]:
    async with aclosing(answer):
        yield start
        async for chunk in rest:
            yield chunk


async def _enter_lane(request: ApiRequest) -> None:
    """Keeps anonymous callers from crowding out a game. A key unknown here counts as anonymous."""
    caller = None
    with suppress(Problem, *DATABASE_DOWN):
        caller = await identify(credential) if (credential := bearer(request)) else None
    lanes.enter(caller, {})


def _unreachable(owner: str, request: ApiRequest) -> Problem:
    detail = (
        f"The region {owner}, which owns writes, did not answer. "
        "It may or may not have taken this: send it again unchanged."
    )
    return Problem("unavailable", detail, is_outcome_unknown=request.method not in READS)
