"""Takes each command to the server that holds its key."""

import asyncio
import functools
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from django.conf import settings
from redis import RedisError
from redis.exceptions import AskError, MovedError, TryAgainError

from foundation.stores import leases
from foundation.stores.redis import discovery, urls
from foundation.stores.redis.commands import Command, slot_of
from foundation.stores.redis.lines import Answer, Line
from foundation.stores.redis.nodes import Node, in_thread
from foundation.stores.redis.topology import Topology
from foundation.stores.redis.urls import Address, Location

# A server, and whether the slot is only on its way there.
Stop = tuple[Address, bool]

# Before each try of a command that a cluster has turned away unrun. A small slot moves within
# these; a large one is not waited for, since other boards would wait too.
PAUSES_SECONDS = (0, 0, 0.002, 0.01, 0.04)


class Fixed:
    """One address. A managed Redis fails over by leading it to another server."""

    def __init__(self, location: Location, *, leaves_replicas: bool) -> None:
        self.location = location
        (address,) = location.addresses
        self._node = Node(
            address, location.uses_tls, location.options, leaves_replicas=leaves_replicas
        )
        self._line = Line(location, address, leaves_replicas=leaves_replicas)

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """An error takes the place of each reply that it stood in the way of."""
        try:
            return self._node.exchange(commands, leases.check)
        except RedisError as error:
            return [error] * len(commands)

    def call(self, command: Command, weight: int = 1) -> Awaitable[Answer]:
        return self._line.call(command, weight)

    def primaries(self) -> list[Node]:
        return [self._node]

    def primary_of(self, key: bytes) -> Node:
        return self._node


class Following:
    """The primary of a Sentinel set, or those of a cluster, whichever servers they now are."""

    def __init__(self, location: Location) -> None:
        self.location = location
        is_cluster = location.kind == "cluster"
        self.topology = Topology(discovery.finder_for(location).find)
        self._slot_of: Callable[[Command], int] = slot_of if is_cluster else lambda _: 0
        self._node = functools.cache(lambda at: Node(at, location.uses_tls, location.options))
        self._line = functools.cache(lambda at, asking: Line(location, at, asking=asking))

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        replies: list[Any] = [None] * len(commands)
        places: Sequence[int] = range(len(commands))
        for pause in PAUSES_SECONDS:
            if pause:
                time.sleep(pause)
            self._deliver(commands, self._sort(commands, places, replies), replies)
            places = [at for at in places if isinstance(replies[at], AskError | TryAgainError)]
            if not places:
                break
        return replies

    def _sort(
        self, commands: Sequence[Command], places: Sequence[int], replies: list[Any]
    ) -> dict[Stop, list[int]]:
        """By where each goes next. One that can go nowhere gets its error."""
        by_stop: dict[Stop, list[int]] = defaultdict(list)
        try:
            self.topology.hold()
        except RedisError as error:
            for place in places:
                replies[place] = error
            return by_stop
        for place in places:
            try:
                by_stop[self._next_stop(commands[place], replies[place])].append(place)
            except RedisError as error:
                replies[place] = error
        return by_stop

    def _deliver(
        self, commands: Sequence[Command], by_stop: dict[Stop, list[int]], replies: list[Any]
    ) -> None:
        check_lease = leases.checker()

        def deliver(stop: Stop, places: list[int]) -> None:
            address, asking = stop
            part = [commands[place] for place in places]
            try:
                answered = self._usable(address).exchange(part, check_lease, asking=asking)
            except RedisError as error:
                answered = [error] * len(places)
            for place, reply in zip(places, answered, strict=True):
                replies[place] = reply

        parts = list(by_stop.items())
        others = [in_thread(functools.partial(deliver, *part)) for part in parts[1:]]
        if parts:
            deliver(*parts[0])
        for other in others:
            other.result()

    async def call(self, command: Command, weight: int = 1) -> Answer:
        topology = self.topology
        refusal: AskError | TryAgainError | None = None
        for pause in PAUSES_SECONDS:
            if pause:
                await asyncio.sleep(pause)
            if not topology.is_held():
                await topology.hold_async()
            address, asking = self._next_stop(command, refusal)
            if (seconds := topology.seconds_until_usable(address)) > 0:
                await asyncio.sleep(seconds)
            try:
                return await self._line(address, asking).call(command, weight)
            except (AskError, TryAgainError) as error:
                refusal = error
        raise TryAgainError(f"Its slot is being moved: {refusal}")

    def _next_stop(self, command: Command, refusal: object) -> Stop:
        owner = self.topology.owner(self._slot_of(command))
        if isinstance(refusal, AskError):
            # A cluster that announces no hosts has one for all of its nodes.
            return (refusal.host or owner[0], refusal.port), not isinstance(refusal, MovedError)
        return owner, False

    def primaries(self) -> list[Node]:
        self.topology.hold()
        return list(map(self._usable, self.topology.primaries()))

    def primary_of(self, key: bytes) -> Node:
        self.topology.hold()
        return self._usable(self.topology.owner(self._slot_of((b"GET", key))))

    def _usable(self, address: Address) -> Node:
        if (seconds := self.topology.seconds_until_usable(address)) > 0:
            time.sleep(seconds)
        return self._node(address)


@functools.cache
def route_to(url: str) -> Fixed | Following:
    location = urls.parse(url)
    if location.kind != "single":
        return Following(location)
    # A region that follows reads its indexes from a replica on purpose.
    return Fixed(location, leaves_replicas=not settings.REGION or url != settings.INDEX_REDIS_URL)


# A child has none of its parent's threads, and must not share its connections.
os.register_at_fork(after_in_child=route_to.cache_clear)
