import time


def eventually(check, seconds=15):
    """The first true value of `check()`. A failed assertion inside it counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() > deadline
        try:
            if value := check():
                return value
        except AssertionError:
            if late:
                raise
        assert not late, f"still {value!r} after {seconds} s"
        time.sleep(0.01)
