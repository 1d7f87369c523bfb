"""Times for undated events, which must keep the order in which they were sent."""

from datetime import datetime, timedelta

from boards.names import EPOCH

MICROSECOND = timedelta(microseconds=1)
# A clock that goes back by more than this has been corrected, so its reading is used as it is.
MAX_STEP_BACK = timedelta(seconds=1)


class RisingTimes:
    """Turns the readings of a clock that repeats itself into times that never repeat."""

    def __init__(self, last: datetime = EPOCH) -> None:
        self.last = last

    def next(self, reading: datetime) -> datetime:
        if reading <= self.last and self.last - reading <= MAX_STEP_BACK:
            reading = self.last + MICROSECOND
        self.last = reading
        return reading
