"""What the live feed counts."""

from foundation.monitoring.instruments import Counter, Gauge, Histogram

CONNECTIONS = Gauge(
    "flowrank_live_connections", "Open live feeds.", ["transport"], known=["websocket", "sse"]
)
_messages = Counter(
    "flowrank_live_messages_total",
    "Messages written to live clients.",
    ["type"],
    known=["snapshot", "patch", "status"],
)
_resumes = Counter(
    "flowrank_live_resumes_total",
    "Views that a client asked to resume.",
    ["outcome"],
    known=["current", "replayed", "snapshot"],
)
_skipped = Counter("flowrank_live_skipped_total", "States that a slow client was never sent.")
_closed = Counter("flowrank_live_closed_total", "Live feeds that the server ended.", ["code"])
_refresh = Histogram("flowrank_live_refresh_seconds", "Time to read all of a board's views again.")


def connected(transport: str, change: int) -> None:
    CONNECTIONS.labels(transport).inc(change)


def sent(kind: str) -> None:
    _messages.labels(kind).inc()


def resumed(outcome: str) -> None:
    _resumes.labels(outcome).inc()


def skipped() -> None:
    _skipped.labels().inc()


def closed(code: str) -> None:
    _closed.labels(code).inc()


def refreshed(seconds: float) -> None:
    _refresh.labels().observe(seconds)
