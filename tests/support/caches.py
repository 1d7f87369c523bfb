"""Points Django's cache at another Redis, or at none."""

import socket
from contextlib import contextmanager

from django.conf import settings
from django.test import override_settings

from foundation.stores.redis import libraries


def cache_at(url):
    wiring, usual = libraries.wire(url), settings.CACHES["default"]
    options = usual["OPTIONS"] | {"CONNECTION_POOL_KWARGS": wiring.cache_pool}
    moved = usual | {"LOCATION": [wiring.cache_url], "OPTIONS": options}
    return override_settings(CACHES={"default": moved})


@contextmanager
def cache_out_of_reach():
    """The real Redis keeps what it has."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with cache_at(f"redis://127.0.0.1:{deaf.getsockname()[1]}"):
            yield
