"""Single scores, flat out. The clock runs until the last of them shows on the board."""

import random
import time

from benchmarks import wrk
from benchmarks.bench import Bench, settle
from benchmarks.client import CONNECTIONS
from benchmarks.cpu import CpuProfile
from benchmarks.population import IMPROVING_SHARE
from benchmarks.report import Outcome, Throughput, compared
from benchmarks.service import Service

CHECKED_EVENTS = 200


async def run(bench: Bench, outcome: Outcome) -> None:
    outcome.notes.append(f"{IMPROVING_SHARE:.0%} of events improve their player's standing")
    measured = [await _measure(service, bench, outcome) for service in bench.services]
    outcome.figures += compared("events/s on the board", *measured)


async def _measure(service: Service, bench: Bench, outcome: Outcome) -> Throughput:
    address = service.client.address
    await settle(service, outcome)
    events = [service.traffic.event() for _ in range(wrk.WARM_UP_REQUESTS)]
    with wrk.prepared(map(service.submit, events)) as file:
        warm_up = await wrk.replay(address, file, wrk.WARM_UP_SECONDS, once=True)
    await service.drain()

    events = [service.traffic.event() for _ in range(warm_up.enough_for(bench.seconds))]
    with wrk.prepared(map(service.submit, events)) as file:
        profile = CpuProfile(bench.flowrank.stack)
        totals = await wrk.replay(address, file, bench.seconds, once=True)
        stopped = time.perf_counter()
        await service.drain()
        drain_seconds = time.perf_counter() - stopped
    if service is bench.flowrank:
        outcome.notes.append(profile.note(totals.succeeded, "event"))
    outcome.notes.append(f"{service.name}'s backlog took {drain_seconds:.2f} s to drain")
    outcome.faults += [f"{service.name}: {found}" for found in totals.faults()]

    # wrk spends the first request on a self-check, and leaves the last few in flight.
    acknowledged = events[1 : max(1, totals.answered - CONNECTIONS)]
    earlier, last = acknowledged[:-CHECKED_EVENTS], acknowledged[-CHECKED_EVENTS:]
    for event in last + random.sample(earlier, min(len(earlier), CHECKED_EVENTS)):
        if not await service.shows(event):
            outcome.faults.append(f"{service.name}: {event} is not on the board")
    per_second = totals.succeeded / (totals.seconds + drain_seconds)
    return Throughput(per_second, totals.p50_ms, totals.p99_ms)
