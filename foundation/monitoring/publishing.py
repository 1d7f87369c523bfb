"""Sends what this process has counted to Redis, where any web process can read the sums.

Processes need share no host or directory, and one that restarts resets nothing. While Redis is
away the counts wait here, with the time at which they were made.
"""

import collections
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
from redis import RedisError

from foundation.monitoring import layout
from foundation.monitoring.instruments import BOARD_READS, BOARD_WRITES, Gauge, Metric, Totals
from foundation.stores import redis
from foundation.stores.redis import Script

log = logging.getLogger(__name__)
_PUBLISH = Script(__file__, "publish", redis.common)
_GAUGES = Script(__file__, "gauges", redis.common)

EVERY_SECONDS = 2
GAUGES_HOLD_SECONDS = 10
BOARDS_PER_BATCH = 250
# Once this many batches wait for Redis, further counts are added to the last batch.
MAX_WAITING_BATCHES = 360
BOARD_COUNTERS = (BOARD_READS, BOARD_WRITES)


@dataclass
class CountBatch:
    number: int
    at: float
    increases: collections.Counter[str] = field(default_factory=collections.Counter)
    boards: list[dict[str, int]] = field(default_factory=list)
    # Redis may have stored a batch whose reply was lost, so a sent batch must be resent unchanged.
    was_sent: bool = False


class Publisher:
    """Publishes what is counted from now on: a forked child leaves its parent's counts alone."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(8)
        self._lock = threading.Lock()
        self._counted = _local(gauges=False)
        self._waiting: collections.deque[CountBatch] = collections.deque()
        self._last_number = 0
        self._had_gauges = False
        for counter in BOARD_COUNTERS:
            counter.take()

    def publish(self) -> None:
        """Costs Redis nothing while the process is idle."""
        with self._lock:
            self._gather(time.time())
            gauges = _local(gauges=True)
            try:
                while self._waiting:
                    self._send(self._waiting[0])
                    self._waiting.popleft()
                if gauges or self._had_gauges:
                    report = msgspec.json.encode(gauges)
                    _GAUGES([layout.GAUGES], [self._name, report, GAUGES_HOLD_SECONDS])
                    self._had_gauges = bool(gauges)
            except RedisError as error:
                log.info("Metrics wait for Redis: %s", error)

    def _gather(self, now: float) -> None:
        before, self._counted = self._counted, _local(gauges=False)
        increases = {
            name: number - before.get(name, 0)
            for name, number in self._counted.items()
            if number != before.get(name)
        }
        busiest = [
            collections.Counter(each.take()).most_common(BOARDS_PER_BATCH)
            for each in BOARD_COUNTERS
        ]
        if increases or any(busiest):
            batch = self._open_batch(now)
            batch.increases.update(increases)
            batch.boards = [{key.decode(): count for key, count in each} for each in busiest]

    def _open_batch(self, now: float) -> CountBatch:
        if self._waiting and not (last := self._waiting[-1]).was_sent:
            last.boards = []  # Counts by board measure the load on Redis, which is unreachable.
            same_slot = layout.RECENT.slot(last.at) == layout.RECENT.slot(now)
            if same_slot or len(self._waiting) >= MAX_WAITING_BATCHES:
                return last
        self._last_number += 1
        self._waiting.append(CountBatch(self._last_number, now))
        return self._waiting[-1]

    def _send(self, batch: CountBatch) -> None:
        batch.was_sent = True
        totals = {name: repr(number) for name, number in batch.increases.items()}
        content = {
            "totals": totals,
            "charted": {
                name: number
                for name, number in totals.items()
                if Metric.all[name.partition("|")[0]].charted
            },
            "slots": [span.kept_seconds for span in layout.SPANS],
            "boards": batch.boards,
            "boards_kept": layout.BOARDS_KEPT,
            "boards_seconds": 3 * layout.BOARD_SLOT_SECONDS,
        }
        keys = [
            f"{layout.PREFIX}sent:{self._name}",
            layout.TOTALS,
            *(span.key(span.slot(batch.at)) for span in layout.SPANS),
            *(layout.boards_key(counter.name, batch.at) for counter in BOARD_COUNTERS),
        ]
        _PUBLISH(keys, [batch.number, msgspec.json.encode(content)])


def _local(*, gauges: bool) -> Totals:
    metrics = [each for each in Metric.all.copy().values() if isinstance(each, Gauge) == gauges]
    return {name: number for metric in metrics for name, number in metric.local()}


def published(run_id: str) -> Totals:
    """The sums over all processes, in this run of Redis."""
    totals = as_fields(redis.common.send([(b"HGETALL", layout.TOTALS)])[0])
    if totals.pop("run", "") != run_id:
        totals = {}
    gauges: Totals = msgspec.json.decode(_GAUGES([layout.GAUGES], []))
    return {name: float(number) for name, number in totals.items()} | gauges


def as_fields(reply: list[bytes]) -> dict[str, str]:
    texts = [each.decode() for each in reply]
    return dict(zip(texts[::2], texts[1::2], strict=True))


_publishers: dict[int, Publisher] = {}


def start() -> None:
    if os.getpid() not in _publishers:
        publisher = Publisher()
        if _publishers.setdefault(os.getpid(), publisher) is publisher:
            repeat(publisher.publish, EVERY_SECONDS)


def publish_now() -> None:
    if publisher := _publishers.get(os.getpid()):
        publisher.publish()


def repeat(work: Callable[[], None], every_seconds: int) -> None:
    """Runs `work` in a thread, at the same offset in each period, so slots get equal shares."""

    def run() -> None:
        while True:
            time.sleep(every_seconds - (time.time() - 0.5) % every_seconds)
            try:
                work()
            except Exception:
                log.exception("Metrics were not recorded")

    threading.Thread(target=run, name="metrics", daemon=True).start()
