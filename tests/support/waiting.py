import time

# Most waits are for a task that has been woken already, and end sooner than this.
SHORT_WAIT_SECONDS = 0.2
_long_wait_seen_at = 0.0


def is_waiting_long():
    """Whether a test is in an `eventually` that has gone on for a while."""
    return time.monotonic() - _long_wait_seen_at < 0.5


def eventually(check, seconds=30):
    """The first true value of `check()`. A failed assertion inside it counts as not yet."""
    global _long_wait_seen_at
    started = time.monotonic()
    deadline = started + seconds
    while True:
        late = time.monotonic() > deadline
        try:
            if value := check():
                return value
        except AssertionError:
            if late:
                raise
        assert not late, f"still {value!r} after {seconds} s"
        if time.monotonic() - started > SHORT_WAIT_SECONDS:
            _long_wait_seen_at = time.monotonic()
        time.sleep(min(0.25, 0.01 + (time.monotonic() - started) / 10))
