"""The primary that a set of Sentinels names."""

from collections import Counter
from typing import Any

import redis

from foundation.stores.redis.discovery import DiscoveredRoute, NoPrimary, ask_all
from foundation.stores.redis.nodes import TIMEOUT_SECONDS
from foundation.stores.redis.urls import Address, Location


class SentinelRoute(DiscoveredRoute):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        options = {"ssl": location.uses_tls, "protocol": 2, "socket_timeout": TIMEOUT_SECONDS}
        options |= location.sentinel_options | {"socket_connect_timeout": TIMEOUT_SECONDS}
        self._sentinels = redis.Sentinel(location.addresses, sentinel_kwargs=options).sentinels

    def find_primaries(self) -> list[Address]:
        """At least half of the Sentinels must name the same primary.

        redis-py believes the first that answers, which may be cut off with a deposed primary.
        """
        votes: Counter[Address] = Counter()
        errors = ["no answer in time"]
        for named in ask_all(self._sentinels, self._primary_named_by, errors):
            votes[named] += 1
            if 2 * votes[named] >= len(self._sentinels):
                return [named]
        why = "they disagree" if votes.total() == len(self._sentinels) else errors[-1]
        raise NoPrimary(f"Too few Sentinels name one primary for {self.location.service} ({why})")

    def _primary_named_by(self, sentinel: Any) -> Address:
        if not (named := sentinel.sentinel_get_master_addr_by_name(self.location.service)):
            raise redis.ResponseError("one monitors no primary of that name")
        return named[0].decode(), named[1]

    def discover_master(self, service_name: str) -> Address:
        """redis-py's `SentinelConnectionPool` calls this."""
        self.confirm()
        return self.found[0]

    async def discover_master_async(self, service_name: str) -> Address:
        await self.confirm_async()
        return self.found[0]
