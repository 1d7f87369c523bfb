from datetime import UTC, datetime, timedelta

import pytest

from scoring.webhooks import retries


def test_retries_start_soon_and_last_for_days():
    firsts = {retries.delay(1).total_seconds() for _ in range(50)}
    assert len(firsts) > 1
    assert 4 <= min(firsts) <= max(firsts) <= 6
    delays = [retries.delay(attempt) for attempt in range(1, 99) if not retries.is_last(attempt)]
    assert timedelta(days=2.5) < sum(delays, timedelta()) < timedelta(days=4)


@pytest.mark.parametrize(
    ("status", "retry_after", "seconds"),
    [
        (503, "120", 120),
        (500, "Fri, 15 Jan 2027 10:01:00 GMT", 60),
        (500, "Fri Jan 15 10:01:00 2027", 60),
        (503, "Fri, 15 Jan 2027 09:00:00 GMT", 0),
        (503, "9" * 400, 86_400),
        (429, "", 5),
        (429, "soon", 5),
        (500, "-1", 0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_pause_is_what_was_asked_within_bounds(status, retry_after, seconds):
    now = datetime(2027, 1, 15, 10, tzinfo=UTC)
    assert retries.pause(status, retry_after, now) == timedelta(seconds=seconds)
