"""The last day's figures, kept in Redis for the console's charts."""

import time
from typing import NamedTuple

import msgspec
from redis import RedisError

from boards.live.metrics import CONNECTIONS
from foundation.monitoring import layout
from foundation.monitoring.instruments import Totals
from foundation.monitoring.layout import RECENT, ChartSpan
from foundation.monitoring.publishing import as_fields
from foundation.stores import redis
from foundation.stores.postgres import DATABASE_DOWN, reconnecting
from foundation.stores.redis import Script
from operations.monitoring import readings

_PEAKS = Script(__file__, "peaks", redis.common)

# A server's address is added to this to name its CPU figure.
REDIS_CPU = "redis_cpu_seconds:"


class TimeSlot(NamedTuple):
    began_at: float
    seconds: float  # How much of the slot has passed.
    # The increases of the charted metrics, and the highest of each figure that `sample` took.
    figures: Totals


def sample() -> None:
    """Records one sample in each slot. Web processes do it, so it needs no running worker."""
    now = time.time()
    try:
        turn = f"{layout.PREFIX}sampled:{RECENT.slot(now)}"
        if redis.common.send([(b"SET", turn, b"", b"NX", b"EX", 2 * RECENT.slot_seconds)])[0]:
            record_sample(now)
    except (RedisError, *DATABASE_DOWN):
        pass  # The charts show a gap.


def record_sample(now: float) -> None:
    reading = readings.read_redis()
    _keep_peaks(
        now,
        sampled_at=now,
        live_clients=CONNECTIONS.total(reading.totals),
        redis_bytes=reading.number("used_memory"),
        **{REDIS_CPU + node: server.cpu_seconds for node, server in reading.servers.items()},
    )
    _keep_peaks(now, backlog=reconnecting(readings.read_backlog, ()).events)


def _keep_peaks(now: float, **figures: float) -> None:
    texts = msgspec.json.encode({name: repr(number) for name, number in figures.items()})
    keys = [span.key(span.slot(now)) for span in layout.SPANS]
    _PEAKS(keys, [texts, *(span.kept_seconds for span in layout.SPANS)])


def read(span: ChartSpan) -> list[TimeSlot]:
    """Oldest first. The last is still being filled."""
    now = time.time()
    numbers = range(span.slot(now) - span.slot_count, span.slot(now) + 1)
    replies = redis.common.send([(b"HGETALL", span.key(number)) for number in numbers])
    return [
        TimeSlot(
            began_at=number * span.slot_seconds,
            seconds=min(span.slot_seconds, now - number * span.slot_seconds),
            figures={name: float(text) for name, text in as_fields(reply).items()},
        )
        for number, reply in zip(numbers, replies, strict=True)
    ]
