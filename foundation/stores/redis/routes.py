"""Chooses how commands reach the servers that a URL names."""

import functools
import os

from django.conf import settings

from foundation.stores.redis import urls
from foundation.stores.redis.cluster import ClusterRoute
from foundation.stores.redis.commands import Argument
from foundation.stores.redis.discovery import DiscoveredRoute
from foundation.stores.redis.nodes import Node
from foundation.stores.redis.sentinel import SentinelRoute


class SingleRoute:
    def __init__(self, location: urls.Location, leaves_replicas: bool) -> None:
        self._node = Node(location, location.addresses[0], leaves_replicas=leaves_replicas)
        self.send_each, self.call = self._node.send_each, self._node.call

    def primaries(self) -> list[Node]:
        return [self._node]

    def primary_of(self, key: Argument) -> Node:
        return self._node


DISCOVERED: dict[str, type[DiscoveredRoute]] = {"sentinel": SentinelRoute, "cluster": ClusterRoute}


@functools.cache
def route_to(url: str) -> SingleRoute | DiscoveredRoute:
    location = urls.parse(url)
    if location.kind in DISCOVERED:
        return DISCOVERED[location.kind](location)
    # A region that follows the owner reads its indexes from a replica on purpose.
    return SingleRoute(location, not settings.REGION or url != settings.INDEX_REDIS_URL)


# redis-py's pools notice a fork, but a child also lacks the threads that our routes wait for.
os.register_at_fork(after_in_child=route_to.cache_clear)
