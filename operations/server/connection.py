"""One client's connection: it parses requests and runs them, one at a time.

Reading pauses while earlier data is unused, so a client can make it buffer at most one request head
and two reads. The next request starts once the client has taken the last answer.
"""

import asyncio
import contextvars
import logging
from typing import Any, cast
from urllib.parse import quote_from_bytes, unquote

import httptools
from uvicorn import Config
from uvicorn.server import ServerState

from foundation.http.messages import HAS_ARRIVED, IN_PARTS
from operations.server.exchange import Exchange, refusal
from operations.server.output import DROPPED, Output
from operations.server.websocket import WebSocket, handshake_fault

log = logging.getLogger(__name__)

READ_BYTES = 32 * 1024
# The parser cannot be paused, so it is fed small pieces and queues few pipelined requests.
PARSED_BYTES = 1024
MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 100
# Many clients see an answer only if they could send the rest of their request first.
LINGER_SECONDS = 5

_ASGI = {"version": "3.0", "spec_version": "2.3"}
_EXTENSIONS: dict[str, Any] = {IN_PARTS: {}}
# Shared by every connection, since each read is parsed or copied before the next is made.
_read_buffer = memoryview(bytearray(READ_BYTES))


class _HeadTooLarge(Exception):
    pass


def _with_first_line_escaped(data: bytes) -> bytes:
    """The parser refuses UTF-8 in a URL, but curl sends a query as it was typed."""
    line, newline, rest = data.partition(b"\n")
    return quote_from_bytes(line, safe=bytes(range(128))).encode() + newline + rest


class Connection(asyncio.BufferedProtocol):
    """uvicorn makes one for each client, and calls `shutdown` when it stops."""

    def __init__(self, config: Config, server_state: ServerState, **_: object) -> None:
        self._application = config.loaded_app
        self._idle_seconds = config.timeout_keep_alive
        self._server = server_state
        self._loop = asyncio.get_running_loop()
        self._parser: Any = httptools.HttpRequestParser(self)
        self._unparsed = b""
        # This is reset at the end of a head and at each piece of a body, so it bounds trailers too.
        self._head_bytes = 0
        self._url = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._upgrade: dict[str, Any] | None = None
        self._arriving: Exchange | None = None
        self._queued: list[Exchange] = []
        self._running: Exchange | None = None
        self._websocket: WebSocket | None = None
        # The error for a request that could not be parsed. It is sent after all earlier answers.
        self._refusal: bytes | None = None
        self._is_reading = True
        self._closes_at: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    # What the transport calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._output = Output(self._transport, self._advance)
        self._addresses = [
            address[:2] if (address := transport.get_extra_info(name)) else None
            for name in ("peername", "sockname")
        ]
        self._server.connections.add(cast(Any, self))
        self._close_after(self._idle_seconds)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.connections.discard(cast(Any, self))
        self._output.on_lost()
        for call in (self._running, self._websocket):
            if call is not None:
                call.on_lost()
        if self._timer is not None:
            self._timer.cancel()
        # These refer back to the connection, which would then wait for the cycle collector.
        self._parser = self._running = self._arriving = self._websocket = None
        self._queued.clear()

    def get_buffer(self, sizehint: int) -> memoryview:
        return _read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self._websocket is not None:
            self._websocket.on_data(_read_buffer[:nbytes])
        elif self._parser is not None:
            self._unparsed += _read_buffer[:nbytes]
            self._advance()

    def resume_writing(self) -> None:
        self._output.on_emptied()

    def shutdown(self) -> None:
        if self._running is not None:
            self._running.keeps_alive = False
            return
        if self._websocket is not None:
            self._websocket.go_away()
        self._transport.close()

    # What the parser calls.

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self._headers) == MAX_HEADERS:
            raise _HeadTooLarge
        self._headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        parser = self._parser
        if self._url.startswith(b"/"):
            path, _, query = self._url.partition(b"#")[0].partition(b"?")
        else:
            url = httptools.parse_url(self._url)
            path, query = url.path or b"/", url.query or b""
        scope = {
            "type": "http",
            "asgi": _ASGI,
            "extensions": _EXTENSIONS,
            "http_version": (version := parser.get_http_version()),
            "method": parser.get_method().decode(),
            "scheme": "http",
            "path": unquote(path.decode(errors="replace")),
            "raw_path": path,
            "query_string": query,
            "headers": self._headers,
            "client": self._addresses[0],
            "server": self._addresses[1],
        }
        self._headers, self._head_bytes = [], 0
        if parser.should_upgrade():
            self._upgrade = scope
            return
        keeps_alive = version == "1.1" and parser.should_keep_alive()
        headers = self._server.default_headers
        self._arriving = Exchange(scope, self._output, headers, keeps_alive, self._advance)
        self._queued.append(self._arriving)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._arriving is not None:
            self._arriving.body += body
            self._arriving.wake()

    def on_message_complete(self) -> None:
        self._url = b""
        self._headers.clear()  # Trailers.
        if (exchange := self._arriving) is not None:
            self._arriving, exchange.is_request_whole = None, True
            exchange.scope[HAS_ARRIVED] = True
            exchange.wake()

    # Internal methods.

    def _advance(self) -> None:
        """Parses, starts the next request or closes, as the state allows. Call after any change."""
        if self._transport.is_closing():
            return
        output, running = self._output, self._running
        if running is not None and running.is_over:
            self._running = None
            if not running.keeps_alive:
                self._end()
        if output.is_ended:
            if not output.is_behind:
                self._close_after(LINGER_SECONDS)
        elif self._websocket is not None:
            self._websocket.send_pong()
        else:
            if self._unparsed:
                self._parse()
            if self._running is None and not output.is_behind:
                self._start_next()
        self._set_reading()

    def _parse(self) -> None:
        data, start = self._unparsed, 0
        while start < len(data) and self._parser is not None and not self._has_whole_request():
            if not (self._url or data.isascii()):
                data, start = _with_first_line_escaped(data[start:]), 0
            piece = data[start : start + PARSED_BYTES]
            self._head_bytes += len(piece)
            try:
                self._parser.feed_data(piece)
                if self._head_bytes > MAX_HEAD_BYTES:
                    raise _HeadTooLarge
            except httptools.HttpParserUpgrade as upgrade:
                data, start = self._on_upgrade() + data[start + upgrade.args[0] :], 0
            except (httptools.HttpParserError, _HeadTooLarge) as error:
                self._refuse(error)
            else:
                start += len(piece)
        self._unparsed = data[start:] if self._refusal is None else b""

    def _has_whole_request(self) -> bool:
        """Whether a complete request is queued. Parsing pauses until it has started."""
        return bool(self._queued) and self._queued[0].is_request_whole

    def _on_upgrade(self) -> bytes:
        """Gives what must be parsed again: the parser skips the body of an upgrade request."""
        scope, self._parser = self._upgrade, None
        assert scope is not None
        wanted = [value.lower() for name, value in scope["headers"] if name == b"upgrade"]
        if b"websocket" in wanted:
            if fault := handshake_fault(scope):
                self._refusal = refusal(400, fault)
            return b""
        if not wanted or scope["method"] == "CONNECT":
            self._refusal = refusal(400, "This server is not a proxy.")
            return b""
        # Any other upgrade is ignored, such as the h2c that Java's client offers by default.
        self._upgrade, self._parser = None, httptools.HttpRequestParser(self)
        target = b"?".join(filter(None, (scope["raw_path"], scope["query_string"])))
        line = b"%b %b HTTP/%b" % (scope["method"].encode(), target, scope["http_version"].encode())
        others = [b": ".join(header) for header in scope["headers"] if header[0] != b"upgrade"]
        return b"\r\n".join([line, *others, b"", b""])

    def _refuse(self, error: Exception) -> None:
        self._parser, self._url, self._headers = None, b"", []
        if isinstance(error, _HeadTooLarge) or isinstance(error.__context__, _HeadTooLarge):
            DROPPED.labels("head_too_large").inc()
            reason = f"A request may have {MAX_HEADERS} headers, and 64 KiB before its body."
            self._refusal = refusal(431, reason)
        else:
            self._refusal = refusal(400, "This is not a valid HTTP/1.1 request.")
        broken, self._arriving = self._arriving, None
        if broken is None:
            return
        if broken is not self._running:
            self._queued.remove(broken)
        elif broken.has_begun_answer:
            self._transport.close()
        else:
            broken.on_lost()
            self._running = None

    def _start_next(self) -> None:
        if self._queued:
            self._running = self._queued.pop(0)
            self._start(self._running)
        elif self._refusal is not None:
            self._output.write(self._refusal)
            self._end()
            self._advance()
        elif self._upgrade is not None:
            self._websocket = WebSocket(self._upgrade, self._output, self._on_websocket_over)
            self._start(self._websocket)
            early, self._unparsed, self._upgrade = self._unparsed, b"", None
            if early:
                self._websocket.on_data(early)
        elif self._closes_at is None:  # Headers that trickle in do not extend the deadline.
            self._close_after(self._idle_seconds)

    def _start(self, call: Exchange | WebSocket) -> None:
        self._closes_at = None
        # The context is empty, or the request would see the previous request's context variables.
        task = self._loop.create_task(self._run(call), context=contextvars.Context())
        self._server.tasks.add(task)

    async def _run(self, call: Exchange | WebSocket) -> None:
        try:
            await self._application(call.scope, call.receive, call.send)
        except Exception:
            log.exception("A request failed")
        finally:
            self._server.tasks.discard(cast(Any, asyncio.current_task(self._loop)))
            if not call.is_over:
                call.fail()

    def _on_websocket_over(self) -> None:
        self._end()
        self._advance()

    def _end(self) -> None:
        """Whatever else the client sends is discarded, until it closes or the time is up."""
        self._output.end()
        self._parser = self._arriving = self._closes_at = None
        self._unparsed = b""
        self._queued.clear()

    def _set_reading(self) -> None:
        arriving = self._arriving
        has_no_use = (
            self._unparsed or self._upgrade or (arriving and len(arriving.body) >= READ_BYTES)
        )
        should_read = self._output.is_ended or not has_no_use
        if should_read != self._is_reading and not self._transport.is_closing():
            self._is_reading = should_read
            if should_read:
                self._transport.resume_reading()
            else:
                self._transport.pause_reading()

    def _close_after(self, seconds: float) -> None:
        """The timer is set again only if it would be late, since most requests come in time."""
        self._closes_at = self._loop.time() + seconds
        if self._timer is None or seconds < self._idle_seconds:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = self._loop.call_later(seconds, self._close_if_due)

    def _close_if_due(self) -> None:
        self._timer = None
        if self._closes_at is None:
            return
        if (left := self._closes_at - self._loop.time()) > 0.01:
            self._timer = self._loop.call_later(left, self._close_if_due)
        else:
            self._transport.close()
