"""The home page's health section. Staff limited to some games do not see install-wide charts."""

import collections
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from boards.live.metrics import CONNECTIONS
from boards.models import Mode
from boards.ranking.freshness import STALE_AFTER
from boards.screen_kit import staff
from console import charts
from console.charts import Chart, Values, amount, percent, seconds, size
from foundation.monitoring.instruments import Totals
from foundation.monitoring.layout import RECENT, SPANS, ChartSpan
from operations.monitoring import history, hot_boards, readings
from operations.monitoring.history import REDIS_CPU, TimeSlot
from operations.monitoring.readings import BackgroundReading, Backlog, RedisReading
from scoring.accepting.metrics import EVENTS
from scoring.indexing.freshness_metric import FRESHNESS, OBJECTIVE_SECONDS

PERMISSION = "boards.view_board"
BOARDS_SHOWN = 8
MAX_WAIT_SECONDS = 2
QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


class Panel(NamedTuple):
    slug: str
    title: str
    figure: str
    note: str
    chart: Chart
    is_bad: bool = False


def _read_redis(span: ChartSpan) -> tuple[RedisReading, list[TimeSlot], hot_boards.Rates]:
    return readings.read_redis(), history.read(span), hot_boards.read_rates()


_in_redis = {span: BackgroundReading(partial(_read_redis, span)) for span in SPANS}
_backlog = BackgroundReading(readings.read_backlog)


def section(request: HttpRequest) -> HttpResponse:
    """The section alone, which the page fetches every few seconds."""
    if not request.user.has_perm(PERMISSION):
        raise PermissionDenied
    return HttpResponse(render_to_string("console/parts/health.html", {"health": health(request)}))


def health(request: HttpRequest) -> dict[str, Any]:
    span = next((each for each in SPANS if each.name == request.GET.get("span")), RECENT)
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    await_redis, await_backlog = _in_redis[span].begin(), _backlog.begin()
    found, backlog = await_redis(deadline), await_backlog(deadline)
    shown: dict[str, Any] = {"span": span, "spans": SPANS}
    sees_totals = not staff.is_limited(request)
    if sees_totals:
        shown["backlog"] = backlog
    if found is None:
        return shown | {"state": "down"}
    reading, slots, rates = found
    modes = staff.visible(request, Mode.objects.all(), "game")
    hottest = hot_boards.hottest(rates, modes, BOARDS_SHOWN)
    return shown | {
        "state": _state(reading, backlog),
        "panels": _panels(RecentHistory(slots), reading, backlog) if sees_totals else [],
        "hottest": [
            (board, amount(board.reads), amount(board.writes), 100 * board.load / hottest[0].load)
            for board in hottest
        ],
    }


def _state(reading: RedisReading, backlog: Backlog | None) -> str:
    if reading.sweep_age_seconds > STALE_AFTER.total_seconds():
        return "no_workers"
    if backlog is None:
        return "unknown"
    return "behind" if backlog.oldest_seconds > STALE_AFTER.total_seconds() else "fresh"


class RecentHistory:
    """The time slots that the charts show, and their figures added up as `whole`."""

    def __init__(self, slots: list[TimeSlot]) -> None:
        self.whole: Totals = collections.defaultdict(float)
        for slot in slots:
            for name, number in slot.figures.items():
                self.whole[name] += number
        # In a slot that has only just begun, a rate would be a guess.
        self.slots = [slot for slot in slots if slot.seconds >= RECENT.slot_seconds]
        times = [datetime.fromtimestamp(slot.began_at, UTC) for slot in self.slots]
        self.chart = partial(charts.chart, [f"{at:%H:%M:%S} UTC" for at in times])

    def each(self, figure: Callable[[Totals], float | None]) -> Values:
        return [figure(slot.figures) for slot in self.slots]

    def sampled(self, name: str) -> Values:
        return self.each(lambda figures: figures.get(name))

    def rate(self, count: Callable[[Totals], float]) -> Values:
        return [count(slot.figures) / slot.seconds if slot.figures else None for slot in self.slots]

    def redis_cpu(self) -> Values:
        """For each slot, the share of a core that the busiest Redis server used."""
        shares: list[float | None] = [None]
        for before, after in pairwise(slot.figures for slot in self.slots):
            names = [name for name in after if name.startswith(REDIS_CPU) and name in before]
            used = max((after[name] - before[name] for name in names), default=-1)
            shares.append(
                used / (after["sampled_at"] - before["sampled_at"]) if used >= 0 else None
            )
        return shares


def _panels(past: RecentHistory, redis: RedisReading, backlog: Backlog | None) -> list[Panel]:
    return [
        _freshness(past),
        _events(past),
        Panel(
            "backlog",
            "Backlog",
            f"{backlog.events:,}" if backlog else "unknown",
            f"events; the oldest is {seconds(backlog.oldest_seconds)} old"
            if backlog and backlog.events
            else "events waiting to show",
            past.chart({"events": past.sampled("backlog")}, amount, least_top=10),
            is_bad=not backlog or backlog.oldest_seconds > STALE_AFTER.total_seconds(),
        ),
        Panel(
            "live",
            "Live clients",
            f"{CONNECTIONS.total(redis.totals):,.0f}",
            "connected now",
            past.chart({"clients": past.sampled("live_clients")}, amount, least_top=10),
        ),
        _memory(past, redis),
        _cpu(past, redis),
    ]


def _memory(past: RecentHistory, redis: RedisReading) -> Panel:
    each = [(one.number("used_memory"), one.number("maxmemory")) for one in redis.servers.values()]
    is_limited = all(limit for _, limit in each)
    remark = f"of {size(redis.number('maxmemory'))}" if is_limited else "with no limit set"
    if len(each) > 1:
        remark += f", on {len(each)} servers"
    if not redis.is_index_up:
        remark += "; a server of the index does not answer"
    return Panel(
        "memory",
        "Redis memory",
        size(redis.number("used_memory")),
        remark,
        past.chart({"used": past.sampled("redis_bytes")}, size, least_top=1e7),
        is_bad=not redis.is_index_up or any(used > 0.85 * limit > 0 for used, limit in each),
    )


def _cpu(past: RecentHistory, redis: RedisReading) -> Panel:
    cpu = past.redis_cpu()
    slowest = seconds(max(server.latency_seconds for server in redis.servers.values()))
    chart = past.chart({"busy": cpu}, percent, least_top=0.1)
    where, which = ("", "it") if len(redis.servers) == 1 else (", on the busiest", "the slowest")
    latency = f"{which} answers in {slowest}"
    if cpu[-1] is None:
        return Panel("cpu", "Redis CPU", "none yet", latency, chart)
    return Panel("cpu", "Redis CPU", percent(cpu[-1]), f"of a core{where}; {latency}", chart)


def _freshness(past: RecentHistory) -> Panel:
    series = {name: past.each(partial(FRESHNESS.quantile, q)) for name, q in QUANTILES.items()}
    chart = past.chart(series, seconds, least_top=2 * OBJECTIVE_SECONDS, limit=OBJECTIVE_SECONDS)
    p50, p95, p99 = (FRESHNESS.quantile(share, past.whole) or 0 for share in QUANTILES.values())
    if not p99:
        return Panel("freshness", "Freshness", "none yet", "from acceptance to the board", chart)
    note = f"at p99 this period; p95 {seconds(p95)}, p50 {seconds(p50)}"
    return Panel("freshness", "Freshness", seconds(p99), note, chart, p99 > OBJECTIVE_SECONDS)


def _events(past: RecentHistory) -> Panel:
    def accepted(figures: Totals) -> float:
        return figures.get(EVENTS.field(["accepted"]), 0)

    series = {
        "accepted": past.rate(accepted),
        "repeated or refused": past.rate(lambda figures: EVENTS.total(figures) - accepted(figures)),
    }
    chart = past.chart(series, amount, least_top=2)
    note = f"now; {accepted(past.whole):,.0f} accepted in all"
    return Panel("events", "Events a second", amount(series["accepted"][-1] or 0), note, chart)
