import time


def eventually(check, seconds=30):
    """The first true value of `check()`. A failed assertion inside it counts as not yet."""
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
        time.sleep(min(0.25, 0.01 + (time.monotonic() - started) / 10))
