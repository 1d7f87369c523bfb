"""Steady rates on the main board, for as long as asked and in flat memory."""

import asyncio
import gc
import itertools
import random
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager
from typing import TypeVar

from benchmarks.bench import Bench, settle
from benchmarks.cpu import CpuProfile
from benchmarks.database import Database, connected
from benchmarks.flowrank import BACK_OFF, FlowRank
from benchmarks.report import Figure, Outcome, percentile, progress
from benchmarks.scenarios import disk, ingest, reads
from benchmarks.scenarios.ingest import BATCH, PROBE_SECONDS, Batch, Tally

RANK_P99_TARGET_MS = 10
# Half of the client's connections, so that reads and probes do not queue behind batches.
MAX_UNANSWERED_BATCHES = 32

T = TypeVar("T")

_WAL_BYTES = "SELECT (pg_current_wal_lsn() - '0/0')::bigint"


class Flow:
    """Batches for the main board. What a server cannot take is counted, and the run goes on."""

    def __init__(self, flowrank: FlowRank, outcome: Outcome) -> None:
        self.tally = Tally(flowrank, outcome.faults)
        self._outcome = outcome
        self._unanswered = 0
        self.refused = 0
        self.not_sent = 0

    def report(self) -> None:
        tally = self.tally
        self._outcome.figures += [
            Figure("events refused", self.refused, decimals=0, at_most=0),
            Figure("events not sent, as answers were late", self.not_sent, decimals=0, at_most=0),
            Figure("batch p99 ms", percentile(tally.batch_ms, 99)),
            Figure("visible p50 ms", percentile(tally.visible_ms, 50)),
            Figure(
                "visible p99 ms", percentile(tally.visible_ms, 99), at_most=ingest.VISIBLE_TARGET_MS
            ),
        ]
        if max(tally.visible_ms, default=0) >= PROBE_SECONDS * 1000:
            self._outcome.notes.append(f"probes still unseen after {PROBE_SECONDS} s count as that")

    @asynccontextmanager
    async def flowing(self, events_a_second: int) -> AsyncIterator[None]:
        batches = ingest.endless_batches(self.tally.flowrank)
        async with paced(batches, events_a_second / BATCH, self._send):
            yield

    async def _send(self, batch: Batch, due: float) -> None:
        if self._unanswered >= MAX_UNANSWERED_BATCHES:
            self.not_sent += BATCH
            return
        self._unanswered += 1
        answer = await self.tally.flowrank.client.send(batch.request)
        self._unanswered -= 1
        if answer.status in BACK_OFF:
            self.refused += BATCH
            return
        self.tally.count_batch(answer, due)
        if batch.probe:
            await self.tally.watch(batch.probe)


@asynccontextmanager
async def paced(
    items: Iterator[T], a_second: float, send: Callable[[T, float], Coroutine[None, None, None]]
) -> AsyncIterator[None]:
    """Open loop, while the block runs. It ends once all that were sent have been answered."""
    ended = asyncio.Event()
    # A collection that walked all that was set up would show as the server's latency.
    gc.freeze()
    sending = asyncio.create_task(
        ingest.spread(itertools.takewhile(lambda _: not ended.is_set(), items), a_second, send)
    )
    try:
        yield
        ended.set()
        await sending
    finally:
        sending.cancel()


async def run_ranks(bench: Bench, outcome: Outcome) -> None:
    await settle(bench.flowrank, outcome)
    ranks = reads.rank(bench.flowrank, random.Random(bench.seed + 2))
    for seconds in (ingest.WARM_UP_SECONDS, 2 * bench.seconds):
        tally = Tally(bench.flowrank, outcome.faults)
        async with paced(ranks, ingest.READS_A_SECOND, tally.send_read):
            await asyncio.sleep(seconds)
    outcome.figures += [
        Figure("p50 ms", percentile(tally.read_ms, 50)),
        Figure("p99 ms", percentile(tally.read_ms, 99), at_most=RANK_P99_TARGET_MS),
    ]
    outcome.notes.append(f"{len(tally.read_ms):,} reads, {ingest.READS_A_SECOND:,} a second")


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank, flow = bench.flowrank, Flow(bench.flowrank, outcome)
    ranks = reads.rank(flowrank, random.Random(bench.seed + 3))
    await settle(flowrank, outcome)
    async with connected(flowrank.stack) as database:
        counted_before = await database.events_counted()
        (wal_before,) = await database.row(_WAL_BYTES)
        disk_before = await disk.table_bytes(database, *disk.EVENT_TABLES)
        started, profile = time.perf_counter(), CpuProfile(flowrank.stack)
        async with (
            flow.flowing(bench.rate),
            paced(ranks, ingest.READS_A_SECOND, flow.tally.send_read),
        ):
            rates = await _rates_by_minute(database, flow, bench.ingest_seconds)
        await flowrank.drain()
        seconds, accepted = time.perf_counter() - started, max(1, flow.tally.accepted)
        outcome.notes.append(profile.note(accepted, "event, with the reads"))
        counted = await database.events_counted()
        (wal,) = await database.row(_WAL_BYTES)
        grown = await disk.table_bytes(database, *disk.EVENT_TABLES) - disk_before
    # The one more is the drain's marker.
    if counted - counted_before != accepted + 1:
        outcome.faults.append(f"{accepted + 1:,} accepted, {counted - counted_before:,} counted")
    outcome.figures += [
        Figure(
            "events/s on the board", accepted / seconds, decimals=0, at_least=ingest.EVENTS_A_SECOND
        ),
        *(Figure(f"in minute {each}", rate, decimals=0) for each, rate in enumerate(rates, 1)),
        Figure("read p99 ms", percentile(flow.tally.read_ms, 99), at_most=reads.P99_TARGET_MS),
        Figure("disk bytes an added event", grown / accepted, decimals=0),
        Figure("WAL bytes an event", (wal - wal_before) / accepted, decimals=0),
    ]
    flow.report()
    outcome.notes.append(
        f"offered {bench.rate:,} events a second for {bench.ingest_seconds} s, over "
        f"{flowrank.population.active:,} players, beside {ingest.READS_A_SECOND:,} rank reads"
    )


async def _rates_by_minute(database: Database, flow: Flow, seconds: int) -> list[float]:
    """Of events that reached the standings. The last minute may be a short one."""
    rates = []
    before, since = await database.events_counted(), time.perf_counter()
    for elapsed in range(0, seconds, 60):
        reads_before = len(flow.tally.read_ms)
        await asyncio.sleep(min(60, seconds - elapsed))
        counted, now = await database.events_counted(), time.perf_counter()
        rates.append((counted - before) / (now - since))
        read_p99_ms = percentile(flow.tally.read_ms[reads_before:], 99)
        progress(
            f"  minute {len(rates)}: {rates[-1]:,.0f} events a second, reads {read_p99_ms:.0f} ms "
            f"at p99, {flow.refused:,} refused and {flow.not_sent:,} not sent so far"
        )
        before, since = counted, now
    return rates
