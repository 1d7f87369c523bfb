"""Batches of scores: at the design's peak rate beside reads, and flat out."""

import asyncio
import gc
import random
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import TypeVar

from benchmarks.answers import Read, fault
from benchmarks.bench import Bench, settle
from benchmarks.client import Answer
from benchmarks.cpu import CpuProfile
from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import BACK_OFF, FlowRank
from benchmarks.population import Event
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.scenarios import reads
from benchmarks.waiting import wait_until

BATCH = 100
EVENTS_A_SECOND = 9_300
READS_A_SECOND = 1_200
VISIBLE_TARGET_MS = 1_000
# The clock runs on through the last answers and the drain, so a little more than that is offered.
OFFERED_EVENTS_A_SECOND = 9_400
OFFERED_READS_A_SECOND = 1_210
BATCHES_A_PROBE = 9
READS_A_CHECK = 20
POLL_SECONDS = 0.02
PROBE_SECONDS = 30
WARM_UP_SECONDS = 2
UNPACED_EVENTS_A_SECOND = 25_000
UNPACED_CONNECTIONS = 16
UNPACED_PREPARED_A_SECOND = 80_000

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Batch:
    request: bytes
    probe: Event | None


@dataclass
class Tally:
    """Sends requests and keeps what came of them. A latency runs from when a request was due."""

    flowrank: FlowRank
    faults: list[str]
    accepted: int = 0
    batch_ms: list[float] = field(default_factory=list)
    read_ms: list[float] = field(default_factory=list)
    visible_ms: list[float] = field(default_factory=list)
    last_read_at: float = 0
    # Polls slow down with the backlog and do not multiply, or they would deepen it.
    _polling: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(16))

    async def send_batch(self, batch: Batch, due: float) -> None:
        self.count_batch(await self.flowrank.client.send(batch.request), due)
        if batch.probe and not await self.watch(batch.probe):
            self.faults.append(f"a probe was not visible after {PROBE_SECONDS} s")

    def count_batch(self, answer: Answer, due: float) -> None:
        self.batch_ms.append(ms_since(due))
        results = answer.json()["results"] if answer.ok else []
        stored = sum(item["status"] != "error" and not item["duplicate"] for item in results)
        self.accepted += stored
        if stored != BATCH:
            self.faults.append(f"a batch stored {stored} events: {answer}")

    async def send_read(self, read: Read, due: float) -> None:
        answer = await self.flowrank.client.send(read.request)
        self.read_ms.append(ms_since(due))
        self.last_read_at = time.perf_counter()
        sampled = len(self.read_ms) % READS_A_CHECK == 0
        if (sampled or not answer.ok) and (found := fault(self.flowrank, read, answer)):
            self.faults.append(found)

    async def watch(self, probe: Event) -> bool:
        """Times how soon it shows. False if that is over PROBE_SECONDS."""

        async def obstacle() -> str | None:
            return None if await self.flowrank.shows(probe) else "it is not on the board"

        accepted_at = time.perf_counter()
        try:
            async with asyncio.timeout(PROBE_SECONDS), self._polling:
                await wait_until(
                    "a probe", obstacle, seconds=PROBE_SECONDS, every_seconds=POLL_SECONDS
                )
        except TimeoutError:
            return False
        except BenchmarkError as error:
            self.faults.append(str(error))
        finally:
            self.visible_ms.append(ms_since(accepted_at))
        return True


async def run_paced(bench: Bench, outcome: Outcome) -> None:
    await settle(bench.flowrank, outcome)
    chance = random.Random(bench.seed + 1)
    await _paced(Tally(bench.flowrank, outcome.faults), WARM_UP_SECONDS, chance)
    tally = Tally(bench.flowrank, outcome.faults)
    started = await _paced(tally, bench.ingest_seconds, chance)
    event_rate = tally.accepted / (time.perf_counter() - started)
    read_rate = len(tally.read_ms) / (tally.last_read_at - started)
    outcome.figures += [
        Figure("events/s on the board", event_rate, decimals=0, at_least=EVENTS_A_SECOND),
        Figure("rank reads/s", read_rate, decimals=0, at_least=READS_A_SECOND),
        Figure("batch p50 ms", percentile(tally.batch_ms, 50)),
        Figure("batch p99 ms", percentile(tally.batch_ms, 99)),
        Figure("read p50 ms", percentile(tally.read_ms, 50)),
        Figure("read p99 ms", percentile(tally.read_ms, 99), at_most=reads.P99_TARGET_MS),
        Figure("visible p50 ms", percentile(tally.visible_ms, 50)),
        Figure("visible p99 ms", percentile(tally.visible_ms, 99), at_most=VISIBLE_TARGET_MS),
    ]
    outcome.notes.append(
        f"offered {OFFERED_EVENTS_A_SECOND:,} events and {OFFERED_READS_A_SECOND:,} reads a second "
        f"for {bench.ingest_seconds} s; {len(tally.visible_ms)} probes, polled every "
        f"{POLL_SECONDS * 1000:g} ms on top of those reads"
    )


async def run_unpaced(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    tally = Tally(flowrank, outcome.faults)
    batches = iter(_batches(flowrank, UNPACED_PREPARED_A_SECOND * bench.seconds))
    await settle(flowrank, outcome)
    started, profile = time.perf_counter(), CpuProfile(flowrank.stack)

    async def send() -> None:
        for batch in batches:
            if (sent := time.perf_counter()) > started + bench.seconds:
                return
            answer = await flowrank.client.send(batch.request)
            tally.count_batch(answer, sent)
            if answer.status in BACK_OFF:
                await asyncio.sleep(1)

    await asyncio.gather(*(send() for _ in range(UNPACED_CONNECTIONS)))
    sending_seconds = time.perf_counter() - started
    await flowrank.drain()
    seconds = time.perf_counter() - started
    outcome.notes.append(profile.note(tally.accepted, "event"))
    outcome.figures += [
        Figure(
            "events/s on the board",
            tally.accepted / seconds,
            decimals=0,
            at_least=UNPACED_EVENTS_A_SECOND,
        ),
        Figure("events/s accepted", tally.accepted / sending_seconds, decimals=0),
        Figure("batch p50 ms", percentile(tally.batch_ms, 50)),
        Figure("batch p99 ms", percentile(tally.batch_ms, 99)),
    ]
    outcome.notes.append(
        f"{UNPACED_CONNECTIONS} connections; the backlog took "
        f"{seconds - sending_seconds:.2f} s to drain"
    )


async def _paced(tally: Tally, seconds: int, chance: random.Random) -> float:
    """Returns, once the backlog has drained, the time at which sending began."""
    batches = _batches(tally.flowrank, OFFERED_EVENTS_A_SECOND * seconds)
    ranks = list(islice(reads.rank(tally.flowrank, chance), OFFERED_READS_A_SECOND * seconds))
    # A collection that walked all the prepared requests would show as the server's latency.
    gc.freeze()
    started = time.perf_counter()
    await asyncio.gather(
        spread(batches, len(batches) / seconds, tally.send_batch),
        spread(ranks, len(ranks) / seconds, tally.send_read),
    )
    await tally.flowrank.drain()
    return started


async def spread(
    items: Iterable[T],
    a_second: float,
    send: Callable[[T, float], Coroutine[None, None, None]],
) -> None:
    """Open loop: each item goes at its time, whether or not earlier ones have been answered."""
    started = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for number, item in enumerate(items):
            due = started + number / a_second
            if (early_seconds := due - time.perf_counter()) > 0:
                # The loop's timers round to a millisecond, and would otherwise fire early.
                await asyncio.sleep(early_seconds + 0.0005)
            group.create_task(send(item, min(due, time.perf_counter())))


def _batches(flowrank: FlowRank, event_count: int) -> list[Batch]:
    return list(islice(endless_batches(flowrank), event_count // BATCH))


def endless_batches(flowrank: FlowRank) -> Iterator[Batch]:
    for number in count():
        events = [flowrank.traffic.event() for _ in range(BATCH)]
        probe = None
        if number % BATCHES_A_PROBE == 0:
            probe = events[-1] = flowrank.traffic.probe()
        yield Batch(flowrank.batch(events), probe)


def ms_since(moment: float) -> float:
    return (time.perf_counter() - moment) * 1000
