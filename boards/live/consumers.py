"""The two transports, WebSocket and Server-Sent Events. They only write, and notice a close."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from channels.consumer import AsyncConsumer, get_handler_name
from channels.exceptions import StopConsumer

from boards.live import messages, metrics
from boards.live.hub import hub
from boards.live.messages import Text
from boards.live.subscriber import Subscriber
from foundation.http.messages import (
    Headers,
    Receive,
    Reply,
    Scope,
    Send,
    body_in_parts,
    takes_parts,
)
from foundation.http.problems import Problem, ProblemBody

EVENT_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"x-accel-buffering", b"no"),  # Without this, nginx holds messages back.
)
# An ASGI server raises one of these on a write to a client who has gone.
_GONE = (RuntimeError, OSError)


class _Consumer(AsyncConsumer):  # type: ignore[misc]
    # The process listens once for each mode. A channel for each socket is twenty times as slow.
    channel_layer_alias = None
    transport: str

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send

    async def dispatch(self, message: Mapping[str, Any]) -> None:
        """Replaces Channels' own, which switches threads for each message to close connections."""
        getattr(self, get_handler_name(message))()

    async def serve(self, subscriber: Subscriber, headers: Headers) -> None:
        self._subscriber = subscriber
        metrics.CONNECTIONS.labels(self.transport).inc(1)
        try:
            with contextlib.suppress(*_GONE):
                await self.open(headers)
                listening = asyncio.create_task(self(self.scope, self._receive, self._send))
                listening.add_done_callback(self._on_disconnect)
                try:
                    await subscriber.run(self.write)
                finally:
                    listening.cancel()
                    await asyncio.wait([listening])
                if subscriber.ending is not None:
                    metrics.CLOSED.labels(subscriber.ending.code).inc()
                    await self.fail(subscriber.ending.body())
        finally:
            hub.leave(subscriber)
            metrics.CONNECTIONS.labels(self.transport).inc(-1)

    def _on_disconnect(self, listening: asyncio.Task[None]) -> None:
        self._subscriber.end(None)
        if not listening.cancelled():
            with contextlib.suppress(*_GONE):
                listening.result()

    async def open(self, headers: Headers) -> None:
        raise NotImplementedError

    def write(self, text: Text, resume: str | None) -> Awaitable[None]:
        raise NotImplementedError

    async def fail(self, problem: ProblemBody) -> None:
        raise NotImplementedError


class SocketConsumer(_Consumer):
    transport = "websocket"

    async def open(self, headers: Headers) -> None:
        await self._receive()
        await self._send({"type": "websocket.accept"})

    def write(self, text: Text, resume: str | None) -> Awaitable[None]:
        if takes_parts(self.scope):
            return self._send({"type": "websocket.send", "parts": text})
        return self._send({"type": "websocket.send", "text": b"".join(text).decode()})

    async def fail(self, problem: ProblemBody) -> None:
        await self.write(messages.error(problem), None)
        code = 4000 + problem.status
        await self._send({"type": "websocket.close", "code": code, "reason": problem.code})

    def websocket_receive(self) -> None:
        self._subscriber.end(Problem("invalid_request", "A live feed takes no messages."))
        raise StopConsumer

    def websocket_disconnect(self) -> None:
        raise StopConsumer


class EventStreamConsumer(_Consumer):
    transport = "sse"

    async def open(self, headers: Headers) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    def write(self, text: Text, resume: str | None) -> Awaitable[None]:
        start = b"id: %b\ndata: " % resume.encode() if resume else b"data: "
        return self._send(body_in_parts(self.scope, (start, *text, b"\n\n"), is_last=False))

    async def fail(self, problem: ProblemBody) -> None:
        await self.write(messages.error(problem), None)
        await self._send({"type": "http.response.body", "body": b""})

    def http_request(self) -> None:
        """A feed ignores the request's body."""

    def http_disconnect(self) -> None:
        raise StopConsumer


def stream_to(subscriber: Subscriber) -> Reply:
    def stream(scope: Scope, receive: Receive, send: Send, headers: Headers) -> Awaitable[None]:
        consumer = SocketConsumer if scope["type"] == "websocket" else EventStreamConsumer
        return consumer(scope, receive, send).serve(subscriber, headers)

    return Reply(200, b"", EVENT_STREAM_HEADERS, stream)


def socket_application(
    answer: Callable[[Scope, Receive], Awaitable[Reply]],
) -> Callable[[Scope, Receive, Send], Awaitable[None]]:
    """Answers a WebSocket as it would a GET, so that both transports go through the same checks."""

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        reply = await answer({**scope, "method": "GET"}, receive)
        if reply.stream is not None:
            await reply.stream(scope, receive, send, ())
            return
        with contextlib.suppress(*_GONE):
            consumer = SocketConsumer(scope, receive, send)
            await consumer.open(())  # A browser cannot see why a handshake was refused.
            await consumer.fail(msgspec.json.decode(reply.body, type=ProblemBody))

    return application
