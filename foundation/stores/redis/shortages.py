"""Notes that a store has just refused a write for lack of room, where every process can see it."""

import time
from contextlib import suppress
from math import inf

from django.conf import settings
from redis import RedisError

from foundation.stores.redis import routes
from foundation.stores.redis.commands import Command

DISK_FULL, REDIS_FULL = KINDS = "disk_full", "redis_full"
# Longer than the usual time between two scrapes.
KEPT_SECONDS = 20

# Gives a value for each of KINDS that was noted lately, and None for the others.
LOOK: Command = (b"MGET", *(f"fr:shortage:{kind}" for kind in KINDS))
_SET_EVEN_IF_FULL = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], 1, 'EX', ARGV[1])"

_noted_at = dict.fromkeys(KINDS, -inf)


def note(kind: str) -> None:
    """Blocks on Redis, at most once a second, and ignores its errors."""
    if (now := time.monotonic()) - _noted_at[kind] > 1:
        _noted_at[kind] = now
        command = (b"EVAL", _SET_EVEN_IF_FULL, 1, f"fr:shortage:{kind}", KEPT_SECONDS)
        with suppress(RedisError):
            routes.route_to(settings.REDIS_URL).send_each([command])
