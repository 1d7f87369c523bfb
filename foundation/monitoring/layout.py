"""Where the metrics of all processes meet in Redis. The keys share one hash tag.

fr:{metrics}:totals             hash of field -> number, and the run of Redis that they are of
fr:{metrics}:gauges             hash of process -> its gauges, and until when they hold
fr:{metrics}:sent:PROCESS       the number of the last batch taken from a process
fr:{metrics}:SPAN:N             what the charted metrics did in the Nth slot of a span
fr:{metrics}:boards:COUNTER:N     sorted set of the busiest boards in the Nth minute
"""

from typing import NamedTuple

PREFIX = "fr:{metrics}:"
TOTALS = PREFIX + "totals"
GAUGES = PREFIX + "gauges"

BOARD_SLOT_SECONDS = 60
BOARDS_KEPT = 2_000


class ChartSpan(NamedTuple):
    """A time range that the console's charts can show. It ends now, and is divided into slots."""

    name: str
    title: str
    slot_seconds: int
    slot_count: int

    @property
    def kept_seconds(self) -> int:
        return self.slot_seconds * (self.slot_count + 2)

    def slot(self, at: float) -> int:
        return int(at // self.slot_seconds)

    def key(self, slot: int) -> str:
        return f"{PREFIX}{self.name}:{slot}"


RECENT = ChartSpan("15m", "15 minutes", 10, 90)
SPANS = (RECENT, ChartSpan("3h", "3 hours", 120, 90), ChartSpan("24h", "24 hours", 900, 96))


def boards_key(counter: str, at: float) -> str:
    return f"{PREFIX}boards:{counter}:{int(at // BOARD_SLOT_SECONDS)}"
