"""Live clients cheap enough to run ten thousand of beside the servers. Each awaits one player."""

import asyncio
import random
import re
import time
from collections import deque

from benchmarks.loopback import Address

UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)
# As in the JavaScript client.
FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.5, 5
_OVERLAP_BYTES = 120


class Watcher(asyncio.Protocol):
    def __init__(self, address: Address, path: str, transport: str, player_id: str) -> None:
        # Scores that its player has been sent, with when, and that it has not yet seen.
        self.awaited: deque[tuple[int, float]] = deque()
        self.delays_ms: list[float] = []
        self.snapshots = 0
        self.began = asyncio.Event()
        self.is_live = False
        self.drops = 0
        self._address = address
        upgrade = UPGRADE if transport == "websocket" else ""
        self._request = f"GET {path} HTTP/1.1\r\nHost: {address}\r\n{upgrade}\r\n".encode()
        self._player = f'"playerId":"{player_id}"'.encode()
        self._tail = b""
        self._lost: asyncio.Future[None] | None = None
        self._connection: asyncio.Transport | None = None

    async def keep_connected(self) -> None:
        loop, backoff = asyncio.get_running_loop(), FIRST_BACKOFF_SECONDS
        try:
            while True:
                self._lost, before = loop.create_future(), self.snapshots
                try:
                    self._connection, _ = await loop.create_connection(
                        lambda: self, self._address.host, self._address.port
                    )
                    self._connection.write(self._request)
                    await self._lost
                except OSError:
                    pass
                self.drops += 1
                backoff = FIRST_BACKOFF_SECONDS if self.snapshots > before else backoff * 2
                await asyncio.sleep(min(backoff, MAX_BACKOFF_SECONDS) * random.random())
        finally:
            if self._connection is not None:
                self._connection.abort()

    def data_received(self, data: bytes) -> None:
        if b'"type":"snapshot"' in data:
            self.snapshots += 1
            self.is_live = True
            self.began.set()
        if b'"type":"error"' in data or data.startswith((b"HTTP/1.1 4", b"HTTP/1.1 5")):
            assert self._connection is not None
            self._connection.close()
        if self.awaited:
            data = self._tail + data
            self._tail = data[-_OVERLAP_BYTES:]
            if (at := data.rfind(self._player)) >= 0 and (found := _SCORE.search(data, at)):
                self._note(int(found[1]))

    def connection_lost(self, error: Exception | None) -> None:
        self.is_live = False
        if self._lost is not None and not self._lost.done():
            self._lost.set_result(None)

    def _note(self, score: int) -> None:
        while self.awaited and self.awaited[0][0] <= score:
            self.delays_ms.append((time.perf_counter() - self.awaited.popleft()[1]) * 1000)


_SCORE = re.compile(rb'"score":(\d+),')
