"""What a region needs of its settings and its Redis servers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error
from redis import RedisError

from foundation.stores.redis import survey, urls

# A region's name must be valid in synchronous_standby_names, where one with a dash needs quotes.
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,62}")
_ADDRESS = re.compile(r"https?://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]+)(:[0-9]{1,5})?")
_EXAMPLE = "REGION=eu and REGIONS=eu=https://eu.example.com,us=https://us.example.com"
MIN_LAG_SECONDS = 5


def check_regions(**_: Any) -> list[CheckMessage]:
    if not (settings.REGION or settings.REGIONS):
        return []
    return [*_names(), *_redis_servers()]


def _names() -> Iterator[CheckMessage]:
    faults = [
        f"REGIONS has {name!r}, which is not a name in lower case with the address of a server."
        for name, address in settings.REGIONS.items()
        if not (_NAME.fullmatch(name) and _ADDRESS.fullmatch(address))
    ]
    if settings.REGION not in settings.REGIONS:
        faults.append(f"REGION is {settings.REGION!r}, which REGIONS does not list.")
    for fault in faults:
        yield Error(fault, f"Write them as {_EXAMPLE}.", id="regions.names")
    plain = [name for name, address in settings.REGIONS.items() if address.startswith("http:")]
    if plain and settings.SECURE_SSL_REDIRECT:
        yield Error(
            f"REGIONS gives {plain[0]!r} a plain http address, to which keys would be forwarded.",
            "Use https, or set HTTPS_ONLY=false if the whole network is private.",
            id="regions.https",
        )
    if settings.REGION_MAX_LAG_SECONDS < MIN_LAG_SECONDS:
        yield Error(
            "REGION_MAX_LAG_SECONDS is so low that a healthy region would refuse reads.",
            f"Set it to {MIN_LAG_SECONDS} or more.",
            id="regions.lag",
        )


def _redis_servers() -> Iterator[CheckMessage]:
    """Checks only what regions need. `checks.redis` reports a URL that is wrong in itself."""
    with suppress(ValueError, RedisError, survey.BadSetting):
        index, common = urls.parse(settings.INDEX_REDIS_URL), urls.parse(settings.REDIS_URL)
        if index.kind != "single":
            yield Error(
                f"INDEX_REDIS_URL names a {index.kind} set-up, which regions cannot replicate.",
                "Use one Redis server for the index in each region.",
                id="regions.index",
            )
        elif index.addresses == common.addresses:
            yield Error(
                "A region needs two Redis servers, as its index is read-only while it follows.",
                "Set INDEX_REDIS_URL to the replicated one, and REDIS_URL to another.",
                id="regions.index",
            )
        elif any(
            info.get("role") == "slave"
            for info in survey.primaries("REDIS_URL", settings.REDIS_URL).values()
        ):
            yield Error(
                "REDIS_URL names a replica, but each region writes to its own.",
                "Replicate only the Redis of INDEX_REDIS_URL.",
                id="regions.common",
            )
