import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

_MINUTE, _HOUR = 60, 3600

# These are the delays after the first attempt, the second and so on: just over three days in all.
DELAYS_SECONDS = (5, 30, 5 * _MINUTE, 30 * _MINUTE, *(n * _HOUR for n in (2, 5, 10, 14, 20, 24)))
JITTER = 0.2
MAX_RETRY_AFTER_SECONDS = 24 * _HOUR
# These statuses mean that the receiver is overloaded, even with no Retry-After.
BUSY = (429, 502, 503, 504)
BUSY_PAUSE_SECONDS = 5


def is_last(attempt: int) -> bool:
    return attempt > len(DELAYS_SECONDS)


def delay(attempt: int) -> timedelta:
    seconds = DELAYS_SECONDS[min(attempt, len(DELAYS_SECONDS)) - 1]
    return timedelta(seconds=seconds * random.uniform(1 - JITTER, 1 + JITTER))


def pause(status: int | None, retry_after: str, now: datetime) -> timedelta:
    """How long a receiver that refused a message wants to be left alone."""
    seconds = _seconds_asked(retry_after, now)
    if seconds is None:
        seconds = BUSY_PAUSE_SECONDS if status in BUSY else 0
    return timedelta(seconds=min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS))


def _seconds_asked(retry_after: str, now: datetime) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        until = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds()
