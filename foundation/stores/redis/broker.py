"""Celery's Redis transport, connecting as the rest of FlowRank does.

Celery's stock transport checks no certificate, lacks unix://, and fails on a URL's options.
"""

from typing import Any

from django.conf import settings
from kombu.transport import redis as kombu_redis

from foundation.stores.redis import libraries

_TCP_ONLY = ("host", "port", "socket_keepalive", "socket_keepalive_options")


class Channel(kombu_redis.Channel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._options = dict(libraries.wire(settings.REDIS_URL).cache_pool)
        # Kombu extends this class, for the connections that a worker's event loop watches.
        self.connection_class = self._options.pop("connection_class")
        super().__init__(*args, **kwargs)

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        params: dict[str, Any] = super()._connparams(asynchronous)  # type: ignore[misc]
        params |= self._options
        if "path" in params:
            return {name: value for name, value in params.items() if name not in _TCP_ONLY}
        return params


class Transport(kombu_redis.Transport):
    Channel = Channel
