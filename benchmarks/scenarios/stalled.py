"""Clients that never read their answers or never finish their requests, beside some that do."""

import asyncio
import itertools
import resource
import secrets
import socket
import struct
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from benchmarks import footprint
from benchmarks.bench import Bench
from benchmarks.client import Client
from benchmarks.flowrank import GAME, FlowRank
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios.live import restart_web
from benchmarks.scratch import scratch_modes
from benchmarks.waiting import wait_until
from benchmarks.watchers import UPGRADE, Watcher

CLIENTS, MESSAGE_CLIENTS, PLAYERS = 1_000, 50, 2_000
MESSAGE_BYTES, BODY_BYTES, HEAD_BYTES = 60_000_000, 4 * 2**20, 60_000
TARGET_MB = 256
PROBE_GAP_SECONDS = 0.2
LEADER = "p0"

Sent = list[bytes]  # What one client sends, before it falls silent.


def kinds(flowrank: FlowRank, board: str) -> dict[str, Iterable[Sent]]:
    """The board's path is public, so all but `batches` are anonymous."""
    address, numbers = flowrank.client.address, range(CLIENTS)

    def head(path: str, headers: str = "", method: str = "GET") -> bytes:
        return f"{method} {path} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n".encode()

    def own_view(number: int) -> str:
        return f"{board}/live?top={1000 - number % 500}&player=p{number}&radius=100"

    filler, length = b" " * 2**20, f"Content-Length: {BODY_BYTES}\r\n"
    body = [filler] * 3 + [filler[1:]]
    message = [struct.pack("!BBQI", 0x82, 0xFF, MESSAGE_BYTES + 1, 0), *[filler[: 10**6]] * 60]
    key = f"Authorization: Bearer {flowrank.manager_key}\r\n"
    return {
        "GET, one page": [[head(f"{board}/top?limit=1000")]] * CLIENTS,
        "GET, all differ": ([head(f"{board}/top?limit=1000&fromRank={n + 1}")] for n in numbers),
        "GET, around": ([head(f"{board}/around/p{n + 100}?radius=100")] for n in numbers),
        "GET, pipelined": [[head(f"{board}/top?limit=25") * 500]] * CLIENTS,
        "SSE, one view": [[head(f"{board}/live?top=1000")]] * CLIENTS,
        "SSE, all differ": ([head(own_view(n))] for n in numbers),
        "WebSocket, one view": [[head(f"{board}/live?top=1000", UPGRADE)]] * CLIENTS,
        "WebSocket, all differ": ([head(own_view(n), UPGRADE)] for n in numbers),
        "WebSocket, short views": (
            [head(f"{board}/live?player=p{n}&radius=12", UPGRADE)] for n in numbers
        ),
        "largest file": [
            [head("/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js")]
        ]
        * CLIENTS,
        "unfinished messages": [[head(f"{board}/live", UPGRADE), *message]] * MESSAGE_CLIENTS,
        "unfinished heads": [[head("/", f"Long: {'x' * HEAD_BYTES}")[:-2]]] * CLIENTS,
        "unfinished forms": [[head("/admin/login/", length, "POST"), *body]] * CLIENTS,
        "unfinished batches": [[head("/v1/scores/batch", key + length, "POST"), *body]] * CLIENTS,
    }


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_mode("stalled", public=True)
        others = Others(flowrank, mode)
        await others.fill()
        for kind, clients in kinds(flowrank, others.board).items():
            await restart_web(flowrank)  # Or memory that it had freed would be used again.
            figures = await _measure(bench, kind, clients, others, outcome)
            progress(str(Outcome(figures)))
            outcome.figures += figures


class Others:
    """Anonymous readers who behave, and a game server that keeps the board moving."""

    def __init__(self, flowrank: FlowRank, mode: str) -> None:
        self.board = f"/v1/boards/{GAME}:{mode}"
        self._flowrank = flowrank
        self._mode = mode
        self._scores = itertools.count(PLAYERS + 1)

    async def fill(self) -> None:
        for first in range(0, PLAYERS, 500):
            await self._submit((f"p{n}", PLAYERS - n) for n in range(first, first + 500))
        request = self._flowrank.client.render("GET", f"{self.board}/top")
        await self._flowrank.poll(
            "the board to fill", request, lambda top: top["playerCount"] == PLAYERS, seconds=60
        )

    async def read(self, limit: int, outcome: Outcome) -> None:
        """On a new connection, so that the time to be accepted counts."""
        with closing(Client(self._flowrank.client.address)) as client:
            answer = await client.call("GET", f"{self.board}/top?limit={limit}", "")
        if not answer.ok or answer.body.count(b'"playerId"') != limit:
            outcome.faults.append(f"a reader of the top {limit} got {answer}")

    async def raise_leader(self, watcher: Watcher) -> None:
        """Returns once the watcher has seen it."""
        score = next(self._scores)
        watcher.awaited.append((score, time.perf_counter()))
        await self._submit([(LEADER, score)])

        async def obstacle() -> str | None:
            return "it has not" if watcher.awaited else None

        await wait_until("a feed to show a score", obstacle, seconds=30, every_seconds=0.02)

    async def _submit(self, scores: Iterable[tuple[str, int]]) -> None:
        events = [
            {
                "eventId": secrets.token_hex(8),
                "modeId": self._mode,
                "playerId": player,
                "score": score,
                "metadata": {"replay": secrets.token_hex(1015)},
            }
            for player, score in scores
        ]
        client, key = self._flowrank.client, self._flowrank.manager_key
        (await client.call("POST", "/v1/scores/batch", key, {"events": events})).json()


async def _measure(
    bench: Bench, kind: str, clients: Iterable[Sent], others: Others, outcome: Outcome
) -> list[Figure]:
    stack = bench.flowrank.stack
    watcher = Watcher(stack.address, f"{others.board}/live?top=10", "websocket", LEADER)
    watching = asyncio.create_task(watcher.keep_connected())
    try:
        await watcher.began.wait()
        async with footprint.watched(stack.processes()) as memory, _stalled(bench, clients):
            until = time.perf_counter() + bench.seconds
            short, long, feed = await asyncio.gather(
                _slowest_ms(lambda: others.read(10, outcome), until),
                _slowest_ms(lambda: others.read(1000, outcome), until),
                _slowest_ms(lambda: others.raise_leader(watcher), until),
            )
            in_kernel = _kernel_bytes(stack.address.port)
    finally:
        watching.cancel()
    added_mb = memory.growth_mib * footprint.MIB / 10**6
    return [
        Figure(f"{kind}: MB added", added_mb, decimals=0, at_most=TARGET_MB),
        Figure(f"{kind}: MB in the kernel", in_kernel / 10**6, decimals=0),
        Figure(f"{kind}: slowest top 10, ms", short, decimals=0),
        Figure(f"{kind}: slowest top 1,000, ms", long, decimals=0),
        Figure(f"{kind}: slowest score to a feed, ms", feed, decimals=0),
    ]


@asynccontextmanager
async def _stalled(bench: Bench, clients: Iterable[Sent]) -> AsyncIterator[None]:
    loop, address = asyncio.get_running_loop(), bench.flowrank.client.address

    async def stall(sent: Sent) -> None:
        with socket.socket() as line, suppress(OSError):
            line.setblocking(False)
            await loop.sock_connect(line, (address.host, address.port))
            for part in sent:
                await loop.sock_sendall(line, part)
            await asyncio.Event().wait()

    tasks = [asyncio.create_task(stall(sent)) for sent in clients]
    try:
        await asyncio.sleep(PROBE_GAP_SECONDS)
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _slowest_ms(probe: Callable[[], Awaitable[None]], until: float) -> float:
    slowest = 0.0
    while (started := time.perf_counter()) < until:
        await probe()
        slowest = max(slowest, time.perf_counter() - started)
        await asyncio.sleep(PROBE_GAP_SECONDS)
    return slowest * 1000


def _kernel_bytes(port: int) -> int:
    """What waits in the server's sockets, to be sent or to be read. Only Linux tells."""
    table, total = Path("/proc/net/tcp"), 0
    for row in table.read_text().splitlines()[1:] if table.exists() else ():
        _, local, _, _, queues, *_ = row.split()
        if local.endswith(f":{port:04X}"):
            total += sum(int(queue, 16) for queue in queues.split(":"))
    return total
