"""A server with nothing else to do: how soon a score shows, and what waiting costs."""

import asyncio
import time

from benchmarks.bench import Bench, settle
from benchmarks.cpu import seconds_of
from benchmarks.flowrank import FlowRank
from benchmarks.report import Figure, Outcome, percentile

SUBMITS = 100
PAUSE_SECONDS = 0.05
WAIT_TARGET_MS = 25
CPU_TARGET_PERCENT = 3


async def run(bench: Bench, outcome: Outcome) -> None:
    await settle(bench.flowrank, outcome)
    # CPU goes first, as the submits would leave work behind. It needs a long window, since the
    # kernel counts in ticks and the sweeps are periodic.
    idle_percent = await cpu_percent(bench.flowrank, 2 * bench.seconds, outcome)
    waits_ms = await _waits_ms(bench.flowrank, outcome)
    outcome.figures += [
        Figure("wait=true p50 ms", percentile(waits_ms, 50), at_most=WAIT_TARGET_MS),
        Figure("wait=true p99 ms", percentile(waits_ms, 99)),
        Figure("CPU, % of a core", idle_percent, at_most=CPU_TARGET_PERCENT),
    ]


async def _waits_ms(flowrank: FlowRank, outcome: Outcome) -> list[float]:
    waits_ms = []
    for _ in range(SUBMITS):
        event = flowrank.traffic.probe()
        request = flowrank.submit(event, wait=True)
        sent = time.perf_counter()
        answer = await flowrank.client.send(request)
        waits_ms.append((time.perf_counter() - sent) * 1000)
        if answer.status != 200 or answer.json()["standings"][0]["score"] != event.score:
            outcome.faults.append(f"{event} was not applied: {answer}")
            break
        await asyncio.sleep(PAUSE_SECONDS)
    return waits_ms


async def cpu_percent(flowrank: FlowRank, seconds: int, outcome: Outcome) -> float:
    before, started = cpu_seconds(flowrank), time.perf_counter()
    await asyncio.sleep(seconds)
    after, elapsed = cpu_seconds(flowrank), time.perf_counter() - started
    outcome.notes.append(f"CPU is that of {len(after)} processes over {seconds} s")
    return 100 * (sum(after) - sum(before)) / elapsed


def cpu_seconds(flowrank: FlowRank) -> list[float]:
    return [seconds_of(process) for process in flowrank.stack.processes()]
