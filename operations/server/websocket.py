"""A WebSocket that only sends, as an ASGI application sees it.

The application is told when a client begins a message, and is never given its content. So a
message costs no memory, however large it claims to be.
"""

import asyncio
import struct
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side
from websockets.utils import accept_key

from foundation.http.messages import Scope
from foundation.http.shapes import Part
from operations.server.exchange import head_of, refusal
from operations.server.output import Output

# The most that a ping, a pong or a close may carry.
MAX_FRAME_BYTES = 125
_WHOLE_TEXT = 0x80 | Opcode.TEXT


def handshake_fault(scope: Scope) -> str | None:
    headers = dict(scope["headers"])
    if scope["method"] != "GET":
        return "A WebSocket is opened with GET."
    if headers.get(b"sec-websocket-version") != b"13":
        return "Sec-WebSocket-Version must be 13."
    return None if headers.get(b"sec-websocket-key") else "Sec-WebSocket-Key is missing."


class WebSocket:
    def __init__(self, request: Scope, output: Output, on_over: Callable[[], None]) -> None:
        self.scope = {**request, "type": "websocket", "scheme": "ws"}
        self.is_over = False
        self._output = output
        self._on_over = on_over
        self._events: deque[Mapping[str, Any]] = deque([{"type": "websocket.connect"}])
        self._arrived: asyncio.Future[None] | None = None
        self._is_accepted = False
        self._is_listening = True
        self._parser: Protocol | None = None  # Most clients never send a frame.
        self._pong = b""

    def on_data(self, data: Part) -> None:
        if self.is_over or not self._is_listening:
            return
        parser = self._parser = self._parser or Protocol(Side.SERVER, max_size=MAX_FRAME_BYTES)
        parser.receive_data(bytes(data))
        parser.data_to_send()  # Discards the parser's pongs: only the last ping needs an answer.
        for frame in parser.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.PING:
                self._pong = Frame(Opcode.PONG, frame.data).serialize(mask=False)
            elif frame.opcode is Opcode.CLOSE:
                self._close(bytes(frame.data))
                return
            elif frame.opcode is not Opcode.PONG:
                self._on_message()
                return
        if parser.close_sent is None:
            self.send_pong()
        elif parser.close_sent.code == CloseCode.MESSAGE_TOO_BIG:
            self._on_message()
        else:
            self._close(Close(parser.close_sent.code, "").serialize())

    def send_pong(self) -> None:
        """A pong waits for a client that is behind, so that pings cannot pile them up."""
        if self._pong and self._is_accepted and not self._output.is_behind:
            pong, self._pong = self._pong, b""
            self._output.write(pong)

    def on_lost(self) -> None:
        self.is_over = True
        self._wake()

    def fail(self) -> None:
        """The application has ended without closing."""
        self._close(Close(CloseCode.INTERNAL_ERROR, "").serialize())

    def go_away(self) -> None:
        self._close(Close(CloseCode.GOING_AWAY, "").serialize())

    async def receive(self) -> Mapping[str, Any]:
        while not self._events:
            if self.is_over:
                return {"type": "websocket.disconnect", "code": CloseCode.ABNORMAL_CLOSURE}
            self._arrived = asyncio.get_running_loop().create_future()
            await self._arrived
        return self._events.popleft()

    async def send(self, message: Mapping[str, Any]) -> None:
        """Returns once the client has taken the message, or has gone."""
        if self.is_over:
            raise ConnectionResetError("The WebSocket is closed.")
        if message["type"] == "websocket.send":
            self._write_text(message.get("parts") or [message["text"].encode()])
            await self._output.wait_until_caught_up()
        elif message["type"] == "websocket.accept":
            self._accept()
        else:
            code, reason = message.get("code", CloseCode.NORMAL_CLOSURE), message.get("reason")
            self._close(Close(code, reason or "").serialize())

    def _accept(self) -> None:
        key = dict(self.scope["headers"])[b"sec-websocket-key"].decode("latin-1")
        headers = [
            (b"connection", b"upgrade"),
            (b"upgrade", b"websocket"),
            (b"sec-websocket-accept", accept_key(key).encode()),
        ]
        self._output.write(head_of(101, headers) + b"\r\n")
        self._is_accepted = True
        self.send_pong()

    def _write_text(self, parts: list[Part]) -> None:
        """Frames it here, because the library would copy a text that many clients share."""
        size = sum(map(len, parts))
        if size < 126:
            header = struct.pack("!BB", _WHOLE_TEXT, size)
        elif size < 2**16:
            header = struct.pack("!BBH", _WHOLE_TEXT, 126, size)
        else:
            header = struct.pack("!BBQ", _WHOLE_TEXT, 127, size)
        self._output.write(header, *parts)

    def _on_message(self) -> None:
        self._is_listening, self._parser = False, None
        self._events.append({"type": "websocket.receive", "bytes": b""})
        self._wake()

    def _close(self, payload: bytes) -> None:
        if self.is_over:
            return
        if self._is_accepted:
            self._output.write(Frame(Opcode.CLOSE, payload).serialize(mask=False))
        else:
            self._output.write(refusal(403, "The WebSocket was not accepted."))
        self.on_lost()
        self._on_over()

    def _wake(self) -> None:
        if self._arrived is not None and not self._arrived.done():
            self._arrived.set_result(None)
