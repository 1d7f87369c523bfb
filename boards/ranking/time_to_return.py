"""How long a large board will be without its index, so that a refusal can say when to ask again.

The worker that repairs the index keeps a key beside it, whose time to live is the estimate.
"""

import math
import time
from contextlib import suppress

from redis import RedisError

from foundation.stores import redis
from foundation.stores.fairness import Overloaded

# These are the rates of a small server. A repair uses its own as soon as it has measured it.
LOADED_A_SECOND = 1_000_000
REBUILT_A_SECOND = 120_000
CAUGHT_UP_A_SECOND = 60_000

# The key outlives its estimate by this much, so that a late repair is still seen to be running.
GRACE_SECONDS = 60
# A worker takes up a repair within about this time, unless all of them are busy.
UNSTARTED_SECONDS = 2
# A repair that should be over within this time publishes nothing.
BRIEF_SECONDS = 1


async def seconds_until_back(key_prefix: bytes, player_count: int) -> int:
    """Never raises. While Redis is away, it gives the time that Redis needs to load the board."""
    try:
        milliseconds = await redis.index.call((b"PTTL", _key(key_prefix)))
    except (RedisError, Overloaded):
        return UNSTARTED_SECONDS + player_count // LOADED_A_SECOND
    if milliseconds < 0:
        return UNSTARTED_SECONDS
    return max(1, math.ceil(milliseconds / 1000) - GRACE_SECONDS)


class Estimate:
    """Publishes the time left for a repair of `total` entries, while its `with` block runs."""

    def __init__(self, key_prefix: bytes, total: int, usual_rate: int) -> None:
        self._key, self._total, self._usual_rate = _key(key_prefix), total, usual_rate
        self._is_brief = total < usual_rate * BRIEF_SECONDS
        self._first: tuple[float, int] | None = None
        self._published_at = 0.0

    def __enter__(self) -> "Estimate":
        self._publish(self._total / self._usual_rate)
        return self

    def __exit__(self, *_: object) -> None:
        self._send((b"UNLINK", self._key))

    def reach(self, done: int) -> None:
        """The rate is measured from the first entries done, since a rebuild begins with a sort."""
        now = time.monotonic()
        if self._first is None:
            self._first = (now, done) if done else None
        elif now - max(self._published_at, self._first[0]) >= 1 and done > self._first[1]:
            rate = (done - self._first[1]) / (now - self._first[0])
            self._publish(max(0, self._total - done) / rate)

    def _publish(self, seconds: float) -> None:
        self._published_at = time.monotonic()
        self._send((b"SET", self._key, b"", b"EX", math.ceil(seconds) + GRACE_SECONDS))

    def _send(self, command: redis.Command) -> None:
        if not self._is_brief:
            with suppress(RedisError):
                redis.send([command])


def _key(key_prefix: bytes) -> bytes:
    return b"fr:back:" + key_prefix
