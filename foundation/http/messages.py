"""The request and the reply that pass between the thin handler and a view."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from django.http import HttpRequest

from foundation.http import address, shapes
from foundation.http.budget import MAX_ENTRY_BYTES, budget
from foundation.http.problems import Problem, invalid
from foundation.stores.fairness import LaneQuota, lane, take_turn

Parameters = TypeVar("Parameters", bound=shapes.Query)
Body = TypeVar("Body")
Scope = Mapping[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

MAX_BODY_BYTES = 4 * 1024 * 1024
BODY_SECONDS = 30
DISCARD_SECONDS = 0.5
CACHE_BUSTER = "_"
JSON_HEADERS = ((b"content-type", b"application/json"),)
# An ASGI extension of our server. A message may have `parts` in place of its `body` or its `text`.
# They are sent without being copied, so many clients can share one.
IN_PARTS = "flowrank.parts"
# Our server adds this key to the scope once it has the whole body, so that reading cannot wait.
HAS_ARRIVED = "flowrank.arrived"

# A body up to this size costs less than its connection does, and is not accounted for.
SMALL_BODY_BYTES = 4096
COPIES_OF_A_BODY = 2  # The raw bytes and the parsed text are both in memory.
BYTES_A_VALUE = 100
bodies = LaneQuota(64 * 1024 * 1024)


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Headers = JSON_HEADERS
    # If set, the handler must call it with the headers to send, and it writes the whole answer.
    stream: Callable[[Scope, Receive, Send, Headers], Awaitable[None]] | None = None
    # These replace `body` in an answer that shares a long part with other answers.
    parts: Sequence[shapes.Part] = ()
    is_shared: bool = False  # Whether a shared cache may keep it. The handler decides.


def reply(content: object, status: int = 200) -> Reply:
    return Reply(status, shapes.encode(content))


def body_in_parts(scope: Scope, parts: Sequence[shapes.Part], *, is_last: bool) -> dict[str, Any]:
    """Returns an ASGI message that sends the parts, joined if the server is not our own."""
    content = {"parts": parts} if takes_parts(scope) else {"body": b"".join(parts)}
    return {"type": "http.response.body", "more_body": not is_last, **content}


def takes_parts(scope: Scope) -> bool:
    return IN_PARTS in scope.get("extensions", ())


class ApiRequest(HttpRequest):
    """Holds what ASGI gave. The body is read only if a view asks, after the credential check."""

    quota = bodies
    _body_bytes = 0
    _reserved_bytes = 0
    _is_read = False

    def __init__(self, scope: Mapping[str, Any], receive: Receive) -> None:
        self.method = scope["method"]
        self.path = scope["path"]
        self.raw_headers: dict[bytes, bytes] = dict(scope["headers"])
        self._query_string: bytes = scope["query_string"]
        self._scope = scope
        self._receive = receive

    def query(self, shape: type[Parameters]) -> Parameters:
        parameters: Parameters = _parse_query(self._query_string, shape)
        return parameters

    @property
    def target(self) -> bytes:
        """The path and the query, as they were sent."""
        path: bytes = self._scope["raw_path"]
        return path + b"?" + self._query_string if self._query_string else path

    @functools.cached_property
    def META(self) -> dict[str, str]:  # type: ignore[override]
        """Has only the two entries from which the client's address is found."""
        hops = [value for name, value in self._scope["headers"] if name == b"x-forwarded-for"]
        return {
            "REMOTE_ADDR": (self._scope.get("client") or [""])[0],
            "HTTP_X_FORWARDED_FOR": b",".join(hops).decode("latin-1"),
        }

    async def json(self) -> Any:
        """Parses the body as JSON, whatever its content type. An empty body counts as `{}`."""
        return shapes.decode(await self.content() or b"{}")

    async def body_as(self, shape: type[Body]) -> Body:
        return shapes.convert(await self.json(), shape)

    async def content(self) -> bytes:
        """Returns the body. A large one first waits for its turn, and reserves memory to parse."""
        declared = self.raw_headers.get(b"content-length", b"")
        if declared.isdigit():
            self._expect(int(declared))
        body = await (self._read() if HAS_ARRIVED in self._scope else self._read_in_time())
        if len(body) > SMALL_BODY_BYTES:
            await take_turn()
            self._take_room(min(shapes.count_values(body), shapes.MAX_VALUES) * BYTES_A_VALUE)
        return body

    async def reserve_answer(self, entry_count: int) -> None:
        """Waits until there is memory for an answer of so many entries."""
        size = entry_count * MAX_ENTRY_BYTES
        await budget.reserve(size, lambda: address.of_client(self))
        self._reserved_bytes = size

    def release(self) -> None:
        """Call when the request has been answered."""
        if self._reserved_bytes:
            budget.unreserve(self._reserved_bytes)
            self._reserved_bytes = 0
        if self._body_bytes:
            self.quota.give_back(lane.get(), self._body_bytes)
            self._body_bytes = 0

    async def discard_body(self) -> None:
        """Reads the unused body, since many clients see an error only after sending all of it."""
        if self._is_read or b"expect" in self.raw_headers:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_SECONDS):
                while (await self._receive()).get("more_body"):
                    pass

    async def _read_in_time(self) -> bytes:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return await self._read()
        except TimeoutError:
            detail = f"The body did not arrive within {BODY_SECONDS} s. Send it again."
            raise Problem("request_timeout", detail) from None

    async def _read(self) -> bytes:
        body = bytearray()
        while not self._is_read:
            message = await self._receive()
            self._is_read = not message.get("more_body")
            if message["type"] != "http.request":
                raise Problem("invalid_request", "The connection closed before the body ended.")
            body += message.get("body", b"")
            self._expect(len(body))
        return bytes(body)

    def _expect(self, size: int) -> None:
        if size > SMALL_BODY_BYTES:
            if size > MAX_BODY_BYTES:
                raise Problem("too_large", "The body is over 4 MiB. Send it in smaller parts.")
            if size * COPIES_OF_A_BODY > self._body_bytes:
                self._take_room(size * COPIES_OF_A_BODY - self._body_bytes)

    def _take_room(self, size: int) -> None:
        self.quota.take(lane.get(), size)
        self._body_bytes += size


@functools.lru_cache(maxsize=512)
def _parse_query(query_string: bytes, shape: Any) -> Any:
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Problem("invalid_request", "The query string is not UTF-8.") from None
    known = shape.__struct_encode_fields__
    sent: dict[str, Any] = {}
    for name, value in pairs:
        if name in shape.repeated:
            sent.setdefault(name, []).append(value)
        elif name in sent:
            raise _refused_parameter(name, "may be sent only once to this endpoint", known)
        elif name in known:
            sent[name] = value
        elif name != CACHE_BUSTER and not shape.ignores_others:
            raise _refused_parameter(name, "is not a query parameter of this endpoint", known)
    return shapes.convert(sent, shape, from_text=True)


def _refused_parameter(name: str, complaint: str, known: Sequence[str]) -> Problem:
    shown = name[:100] or "An empty name"
    return invalid(shown, f"{complaint}. It takes {', '.join(known) or 'none'}")
