"""A steady stream of scores beside other work, timing how soon they show."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import FlowRank
from benchmarks.population import PROBE_PLAYERS, Event, player_id
from benchmarks.report import Figure, Outcome, percentile

BATCHES_A_SECOND = 20
MIN_BATCHES = 40
VISIBLE_TARGET_MS = 1_000
POLL_SECONDS = 0.02
PROBE_SECONDS = 30


class Stream:
    """Open loop. Each batch goes to the next of the modes, and its last event is a probe."""

    def __init__(
        self,
        flowrank: FlowRank,
        modes: Sequence[str],
        events_a_second: int,
        outcome: Outcome,
        *,
        is_loaded: bool = False,
    ) -> None:
        """On a board that `is_loaded`, a probe must beat its player's loaded score to be seen."""
        self._is_loaded = is_loaded
        self._flowrank = flowrank
        self._modes = itertools.cycle(modes)
        self._batch_size = events_a_second // BATCHES_A_SECOND
        self._outcome = outcome
        self._numbers = itertools.count(1)
        self._accept_ms: list[float] = []
        self._visible_ms: list[float] = []
        # Polls slow down with a backlog and do not multiply, or they would deepen it.
        self._polling = asyncio.Semaphore(16)

    async def warm_up(self) -> None:
        async with self.flowing():
            pass
        self._accept_ms.clear()
        self._visible_ms.clear()

    @asynccontextmanager
    async def flowing(self) -> AsyncIterator[None]:
        """Sends for as long as the block runs, and MIN_BATCHES at least."""
        ended = asyncio.Event()
        sending = asyncio.create_task(self._send_until(ended))
        try:
            yield
            ended.set()
            await sending
        finally:
            sending.cancel()

    def report(self) -> None:
        visible_p99 = percentile(self._visible_ms, 99)
        self._outcome.figures += [
            Figure("batch p99 ms", percentile(self._accept_ms, 99)),
            Figure("visible p50 ms", percentile(self._visible_ms, 50)),
            Figure("visible p99 ms", visible_p99, at_most=VISIBLE_TARGET_MS),
        ]
        self._outcome.notes.append(
            f"offered {self._batch_size * BATCHES_A_SECOND:,} events a second meanwhile; "
            f"{len(self._visible_ms)} probes, polled every {POLL_SECONDS * 1000:g} ms"
        )

    async def _send_until(self, ended: asyncio.Event) -> None:
        started = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            for number in itertools.count():
                due = started + number / BATCHES_A_SECOND
                await asyncio.sleep(max(0, due - time.perf_counter()))
                if ended.is_set() and number >= MIN_BATCHES:
                    return
                group.create_task(self._send(next(self._modes), due))

    async def _send(self, mode: str, due: float) -> None:
        size = self._flowrank.population.size
        *others, last = itertools.islice(self._numbers, self._batch_size)
        # Scores only rise, and a probe's player gets no other event soon after it.
        player = last // self._batch_size % PROBE_PLAYERS
        beaten = self._flowrank.population.loaded_score(player) if self._is_loaded else 0
        probe = Event(player, beaten + last)
        events = [Event(PROBE_PLAYERS + each % (size - PROBE_PLAYERS), each) for each in others]
        answer = await self._flowrank.client.send(self._flowrank.batch([*events, probe], mode))
        accepted_at = time.perf_counter()
        self._accept_ms.append((accepted_at - due) * 1000)
        try:
            results = answer.json()["results"]
            if any(result["status"] == "error" for result in results):
                raise BenchmarkError(f"a batch was not stored whole: {answer}")
            async with asyncio.timeout(PROBE_SECONDS), self._polling:
                await self._watch(f"{mode}:{results[-1]['seasonIds'][0]}", probe)
        except TimeoutError:
            self._outcome.faults.append(f"a probe was not visible after {PROBE_SECONDS} s")
        except BenchmarkError as error:
            self._outcome.faults.append(str(error))
        self._visible_ms.append((time.perf_counter() - accepted_at) * 1000)

    async def _watch(self, board: str, probe: Event) -> None:
        viewer = self._flowrank.population.viewers[0]
        request = self._flowrank.read(viewer, f"/players/{player_id(probe.player)}/rank", board)
        await self._flowrank.poll(
            "a probe",
            request,
            lambda body: body["entry"] and body["entry"]["score"] >= probe.score,
            seconds=PROBE_SECONDS,
            every_seconds=POLL_SECONDS,
        )
