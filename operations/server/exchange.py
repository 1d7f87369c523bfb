"""One HTTP request and its answer, as an ASGI application sees them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from foundation.http import caching
from foundation.http.messages import Headers
from foundation.http.shapes import Part
from operations.server.output import Output

# An estimate of the thread and buffers that Django holds while it is sending a file or download.
PAUSED_PAGE_BYTES = 256 * 1024

_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}
_STATUS_LINES = {
    status: b"HTTP/1.1 %d %b" % (status, _PHRASES.get(status, b"")) for status in range(100, 600)
}


def head_of(status: int, headers: Headers) -> bytes:
    """The status line and the headers, without the empty line that ends them."""
    head = b"\r\n".join([_STATUS_LINES[status], *map(b": ".join, headers), b""])
    if not head.count(b"\n") == head.count(b"\r") == len(headers) + 1:
        raise ValueError("A header of the answer holds a line break.")
    return head


def refusal(status: int, reason: str) -> bytes:
    """A whole answer, after which the connection is closed."""
    body = reason.encode()
    headers = [
        (b"content-type", b"text/plain; charset=utf-8"),
        (b"content-length", b"%d" % len(body)),
        (b"connection", b"close"),
        *caching.PRIVATE,
    ]
    return head_of(status, headers) + b"\r\n" + body


def _chunk_of(parts: Sequence[Part], is_last: bool) -> Sequence[Part]:
    size = sum(map(len, parts))
    chunk = (b"%x\r\n" % size, *parts, b"\r\n") if size else ()
    return (*chunk, b"0\r\n\r\n") if is_last else chunk


class Exchange:
    __slots__ = (
        "_arrived",
        "_head",
        "_is_chunked",
        "_is_request_told",
        "_may_continue",
        "_on_progress",
        "_output",
        "_sends_body",
        "_server_headers",
        "body",
        "has_begun_answer",
        "is_over",
        "is_request_whole",
        "keeps_alive",
        "scope",
    )

    def __init__(
        self,
        scope: dict[str, Any],
        output: Output,
        server_headers: Headers,
        keeps_alive: bool,
        on_progress: Callable[[], None],
    ) -> None:
        """`on_progress` is called when some of the body has been taken, and when it is over."""
        self.scope = scope
        self.keeps_alive = keeps_alive
        self.body = bytearray()
        self.is_request_whole = False
        self.has_begun_answer = False
        # The answer is whole, or the client has gone.
        self.is_over = False
        self._output = output
        self._server_headers = server_headers
        self._on_progress = on_progress
        self._arrived: asyncio.Future[None] | None = None
        self._is_request_told = False
        self._may_continue = True
        self._head = b""
        self._sends_body = True
        self._is_chunked = False

    def wake(self) -> None:
        """Call when `body`, `is_request_whole` or `is_over` has changed."""
        if self._arrived is not None and not self._arrived.done():
            self._arrived.set_result(None)

    def on_lost(self) -> None:
        self.is_over = True
        self.wake()

    def fail(self) -> None:
        """The application has ended without a whole answer."""
        if not self.has_begun_answer:
            self._output.write(refusal(500, "The server failed. Its log has the cause."))
        elif not self._is_chunked:  # A plain close would be taken for the end of the answer.
            self._output.reset()
        self.keeps_alive = False
        self._finish()

    async def receive(self) -> Mapping[str, Any]:
        while not self.is_over:
            if self.body or (self.is_request_whole and not self._is_request_told):
                body = bytes(self.body)
                self.body.clear()
                self._is_request_told = is_whole = self.is_request_whole
                if not is_whole:
                    self._on_progress()
                return {"type": "http.request", "body": body, "more_body": not is_whole}
            if self._may_continue and not (self.is_request_whole or self.has_begun_answer):
                self._invite_body()
            self._arrived = asyncio.get_running_loop().create_future()
            await self._arrived
        return {"type": "http.disconnect"}

    async def send(self, message: Mapping[str, Any]) -> None:
        """After any piece of the body but the last, this waits until the client has taken it."""
        if self.is_over:
            return
        if message["type"] == "http.response.start":
            status = message["status"]
            self._head = head_of(status, [*self._server_headers, *message.get("headers", ())])
            self._sends_body = self.scope["method"] != "HEAD" and status not in (204, 304)
            return
        parts = (message.get("parts") or (message.get("body", b""),)) if self._sends_body else ()
        is_last = not message.get("more_body")
        head = b""
        if not self.has_begun_answer:
            head = self._end_head(sum(map(len, parts)) if is_last else None)
        if self._is_chunked:
            parts = _chunk_of(parts, is_last)
        self._output.write(head, *parts)
        if is_last:
            self._finish()
        elif self._output.is_behind:
            if not self.scope["path"].startswith("/v1/"):
                self._output.charge(self, PAUSED_PAGE_BYTES)
            await self._output.wait_until_caught_up()

    def _invite_body(self) -> None:
        self._may_continue = False
        expected = (value.lower() for name, value in self.scope["headers"] if name == b"expect")
        if b"100-continue" in expected and self.scope["http_version"] == "1.1":
            self._output.write(head_of(100, ()) + b"\r\n")

    def _end_head(self, length: int | None) -> bytes:
        """Completes the headers with Content-Length or chunked encoding, and Connection."""
        head, self._head = self._head, b""
        if not head:
            raise RuntimeError("A body was sent before http.response.start.")
        self.has_begun_answer = True
        if self._sends_body and b"\ncontent-length:" not in head.lower():
            if length is not None:
                head += b"content-length: %d\r\n" % length
            elif self.scope["http_version"] == "1.1":
                self._is_chunked = True
                head += b"transfer-encoding: chunked\r\n"
        # The next request could only be found by reading the rest of this one's body.
        self.keeps_alive &= self.is_request_whole
        return head + (b"\r\n" if self.keeps_alive else b"connection: close\r\n\r\n")

    def _finish(self) -> None:
        self.is_over = True
        self.wake()
        self._on_progress()
