"""REDIS_URL as the cache, the channel layer and Celery each want it."""

from typing import Any, NamedTuple

from foundation.stores.redis import connections, urls

_TRANSPORT = "foundation.stores.redis.broker:Transport"
# This is for a library that insists on a URL although each connection finds its own address.
_STAND_IN = "redis://redis-url"
# The libraries wait on their connections for long, so they keep the limits of the settings.
_TIMEOUTS = ("socket_timeout", "socket_connect_timeout")


class Wiring(NamedTuple):
    cache_url: str
    cache_pool: dict[str, Any]
    channels_host: dict[str, Any]
    broker_url: str
    broker_transport: str | None = None
    broker_options: dict[str, Any] = {}


def wire(url: str) -> Wiring:
    try:
        location = urls.parse(url)
    except ValueError:  # The start-up checks say what is wrong with it.
        return Wiring(url, {}, {"address": url}, url)
    options = {name: value for name, value in location.options.items() if name not in _TIMEOUTS}
    broker_options = {}
    if location.kind == "sentinel":
        options["sentinel_url"] = url
        blocking, awaiting = connections.SENTINEL[location.uses_tls]
        # With this, a worker gives up on a primary that has hung, and connects again.
        broker_options["health_check_interval"] = 1
    elif "path" in options:
        blocking, awaiting = connections.UNIX
    else:
        options["host"], options["port"] = location.addresses[0]
        blocking, awaiting = connections.FIXED[location.uses_tls]
    return Wiring(
        # django-redis lets the address in its URL win over the options.
        _STAND_IN if location.kind == "sentinel" else url,
        options | {"connection_class": blocking},
        options | {"connection_class": awaiting},
        _STAND_IN,
        _TRANSPORT,
        broker_options,
    )
