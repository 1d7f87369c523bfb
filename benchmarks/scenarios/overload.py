"""One game floods the servers, ignoring Retry-After, while another sends and reads as usual."""

import asyncio
import secrets
import time
from collections import Counter
from typing import Any

from benchmarks import footprint
from benchmarks.bench import Bench, settle
from benchmarks.client import CONNECTIONS, Client
from benchmarks.flowrank import BACK_OFF, BACKLOG_SECONDS, FlowRank
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.waiting import wait_until

GAME = "bench-flood"
MODE_PATH = f"/v1/games/{GAME}/modes/flood"
BATCH = 1_000
CLIENTS = 8
PROBES_A_SECOND = 20
PROBE_SECONDS = 30
VISIBLE_TARGET_MS = 1_000
# Replaced in each request, which is far cheaper than encoding a new one.
STAMP = "0123456789abcdef"


class Flood:
    def __init__(self, flowrank: FlowRank, key: str) -> None:
        events = [
            {"eventId": f"{STAMP}-{n}", "modeId": "flood", "playerId": f"p{n}", "score": 1}
            for n in range(BATCH)
        ]
        self._request = flowrank.client.render("POST", "/v1/scores/batch", key, {"events": events})
        self._clients = [Client(flowrank.client.address) for _ in range(CLIENTS)]
        self.statuses: Counter[int] = Counter()
        self.refusal_ms: list[float] = []

    async def run(self, until: float) -> None:
        await asyncio.gather(*(self._send(each, until) for each in self._clients * CONNECTIONS))
        for client in self._clients:
            client.close()

    async def _send(self, client: Client, until: float) -> None:
        while (sent := time.perf_counter()) < until:
            request = self._request.replace(STAMP.encode(), secrets.token_hex(8).encode())
            status = (await client.send(request)).status
            self.statuses[status] += 1
            if status in BACK_OFF:
                self.refusal_ms.append((time.perf_counter() - sent) * 1000)
            if status != 200:
                await asyncio.sleep(0.25)  # The generator shares its cores with the servers.


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank, stack = bench.flowrank, bench.flowrank.stack
    stack.command("games", "create", GAME)
    key = stack.command("keys", "create", GAME, "--role", "manager")
    (await flowrank.client.call("PUT", MODE_PATH, key, {"policy": "cumulative"})).json()
    await settle(flowrank, outcome)
    flood = Flood(flowrank, key)
    try:
        async with footprint.watched(stack.family("web")) as memory:
            started = time.perf_counter()
            flooding = asyncio.create_task(flood.run(started + bench.seconds))
            probes = []
            for _ in range(bench.seconds * PROBES_A_SECOND):
                probes.append(asyncio.create_task(_probe(flowrank, outcome)))
                await asyncio.sleep(1 / PROBES_A_SECOND)
            await flooding
        accepted = flood.statuses[200] * BATCH
        rate = accepted / (time.perf_counter() - started)
        submit_ms, visible_ms = zip(*await asyncio.gather(*probes), strict=True)
        await _check_counted(flowrank, key, flood.statuses[200], outcome)
    finally:
        await flowrank.client.call("DELETE", f"{MODE_PATH}?confirm=flood", key)
    outcome.figures += [
        Figure("other game: submit p50 ms", percentile(submit_ms, 50)),
        Figure("other game: submit p99 ms", percentile(submit_ms, 99)),
        Figure("other game: visible p99 ms", percentile(visible_ms, 99), at_most=VISIBLE_TARGET_MS),
        Figure("flood: events/s accepted", rate, decimals=0),
        Figure("flood: batches refused", len(flood.refusal_ms), decimals=0, at_least=1),
        Figure("flood: refusal p50 ms", percentile(flood.refusal_ms or [0], 50)),
        Figure("largest web process MiB", memory.peak_mib, decimals=0),
    ]
    outcome.notes.append(f"{CLIENTS * CONNECTIONS} connections sent batches of {BATCH:,}")
    if unexpected := flood.statuses.keys() - {200, *BACK_OFF}:
        outcome.faults.append(f"the flood was answered with {sorted(unexpected)}")


async def _probe(flowrank: FlowRank, outcome: Outcome) -> tuple[float, float]:
    """Milliseconds until one score is acknowledged, and from then until it shows."""
    event, sent = flowrank.traffic.probe(), time.perf_counter()
    answer = await flowrank.client.send(flowrank.submit(event))
    accepted = time.perf_counter()

    async def obstacle() -> str | None:
        return None if await flowrank.shows(event) else "it is not on the board"

    if answer.ok:
        await wait_until("a probe", obstacle, seconds=PROBE_SECONDS, every_seconds=0.05)
    else:
        outcome.faults.append(f"the other game was refused: {answer}")
    return (accepted - sent) * 1000, (time.perf_counter() - accepted) * 1000


async def _check_counted(flowrank: FlowRank, key: str, batches: int, outcome: Outcome) -> None:
    """Each acknowledged batch gave each player one point, and a refused one none."""

    def is_applied(top: Any) -> bool:
        return bool(min((each["score"] for each in top["entries"]), default=0) >= batches)

    request = flowrank.client.render("GET", f"/v1/boards/{GAME}:flood/top?limit=1000", key)
    page = await flowrank.poll("the flood's backlog", request, is_applied, seconds=BACKLOG_SECONDS)
    if {each["score"] for each in page["entries"]} != {batches}:
        outcome.faults.append(f"the flood's scores are not all {batches}")
