"""What the web processes share through Django's cache, which is django-redis on REDIS_URL.

Redis may be away, or may have lost or gone back on anything here. So nothing in this module raises
a Redis error, and every caller must be right without it. All of these functions block.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.cache import cache
from django_redis import get_redis_connection
from redis import RedisError

from foundation.stores.redis.breaker import Breaker

_breaker = Breaker("REDIS_URL", lambda: get_redis_connection().ping())


def recall(key: str) -> Any:
    with suppress(RedisError), _breaker:
        return cache.get(key)
    return None


def remember(key: str, value: Any, seconds: float) -> None:
    """The value must be one that JSON can hold."""
    with suppress(RedisError), _breaker:
        cache.set(key, value, seconds)


def run_script(source: str, keys: Sequence[str], args: Sequence[float]) -> Any:
    """For a change that must be atomic. Returns None if Redis did not answer."""
    with suppress(RedisError), _breaker:
        return get_redis_connection().eval(source, len(keys), *map(cache.make_key, keys), *args)
    return None
