"""Asks Sentinels, or a cluster's nodes, which server is the primary of each slot.

redis-py takes the word of the first that answers. That may be a primary which has not heard that
it was deposed, or a Sentinel cut off with one, so several are asked here.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import redis
from redis.cluster import parse_cluster_slots
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from foundation.stores.redis.nodes import TIMEOUT_SECONDS, Node, in_thread
from foundation.stores.redis.urls import Address, Location

Said = TypeVar("Said")

# How many of a cluster's nodes are asked at a time, and how many must answer.
NODES_ASKED, NODES_HEARD = 3, 2


class Range(NamedTuple):
    first_slot: int
    last_slot: int
    primary: Address


class NoPrimary(redis.ConnectionError):
    """It is not known which server to use."""


class _Witnesses:
    def __init__(self, location: Location, options: dict[str, object]) -> None:
        self._uses_tls = location.uses_tls
        self._options = options | {"socket_timeout": TIMEOUT_SECONDS}
        self._nodes: dict[Address, Node] = {}
        self.failed_at: dict[Address, float] = {}
        self.last_error = "no answer in time"

    def ask(self, addresses: Sequence[Address], question: Callable[[Node], Said]) -> Iterator[Said]:
        """All at once. Gives the answers as they come, so that nobody waits for the slowest."""
        asked = [in_thread(partial(self._ask, self._node(each), question)) for each in addresses]
        with suppress(TimeoutError):
            for answer in as_completed(asked, TIMEOUT_SECONDS):
                with suppress(redis.RedisError):
                    yield answer.result()

    def _ask(self, node: Node, question: Callable[[Node], Said]) -> Said:
        try:
            return question(node)
        except redis.RedisError as error:
            self.failed_at[node.address] = time.monotonic()
            self.last_error = f"{node.name}: {error}"
            raise

    def _node(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(address, self._uses_tls, self._options)
        return self._nodes[address]


class Sentinels:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._witnesses = _Witnesses(location, location.sentinel_options)

    def find(self) -> list[Range]:
        """The primary that half of them name, or more."""
        addresses = self._location.addresses
        votes: Counter[Address] = Counter()
        for named in self._witnesses.ask(addresses, self._named_by):
            votes[named] += 1
            if 2 * votes[named] >= len(addresses):
                return [Range(0, REDIS_CLUSTER_HASH_SLOTS - 1, named)]
        why = "they disagree" if votes.total() == len(addresses) else self._witnesses.last_error
        raise NoPrimary(f"Too few Sentinels name one primary for {self._location.service} ({why})")

    def _named_by(self, sentinel: Node) -> Address:
        (named,) = sentinel.send(
            [(b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", self._location.service)]
        )
        if named is None:
            raise redis.ResponseError("it monitors no primary of that name")
        return named[0].decode(), int(named[1])


class _View(NamedTuple):
    # Each failover and each finished move of a slot is claimed under the highest epoch.
    epoch: int
    ranges: list[Range]
    members: list[Address]


class Cluster:
    def __init__(self, location: Location) -> None:
        self._seeds = location.addresses
        self._witnesses = _Witnesses(location, location.options)
        self._members: list[Address] = []

    def find(self) -> list[Range]:
        """As the better informed of two nodes has it."""
        views = self._views(self._members, min(NODES_HEARD, len(self._members)))
        if not views and (views := self._views(self._seeds, 1)):
            members = views[0].members
            views = self._views(members, min(NODES_HEARD, len(members))) if members else views
        if not views:
            raise NoPrimary(f"Too few nodes of the cluster answer ({self._witnesses.last_error})")
        newest = max(views, key=lambda view: view.epoch)
        self._members = newest.members
        return newest.ranges

    def _views(self, addresses: list[Address], wanted: int) -> list[_View]:
        """So many, or none."""
        likeliest = sorted(addresses, key=lambda each: self._witnesses.failed_at.get(each, 0))
        views = []
        for wave in likeliest[:NODES_ASKED], likeliest[NODES_ASKED:]:
            for view in self._witnesses.ask(wave, _view_of):
                views.append(view)
                if len(views) == wanted:
                    return views
        return []


def finder_for(location: Location) -> Sentinels | Cluster:
    return Cluster(location) if location.kind == "cluster" else Sentinels(location)


def _view_of(node: Node) -> _View:
    listing, slots = node.send([(b"CLUSTER", b"NODES"), (b"CLUSTER", b"SLOTS")])
    # A line's seventh word is the node's epoch, and its slots follow the eighth.
    epochs = [int(words[6]) for words in map(bytes.split, listing.splitlines()) if words[8:]]
    ranges, replicas = [], []
    # A null endpoint means the host that was asked.
    for (first, last), servers in parse_cluster_slots(slots, current_host=node.address[0]).items():
        ranges.append(Range(first, last, servers["primary"]))
        replicas += servers["replicas"]
    members = dict.fromkeys([*(each.primary for each in ranges), *replicas])
    return _View(max(epochs, default=0), sorted(ranges), list(members))
