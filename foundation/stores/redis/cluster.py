"""A Redis Cluster. redis-py's client holds the map of slots, and follows MOVED, ASK and TRYAGAIN.

Its cluster pipeline is not used. That sends a command again after a timeout, when the command may
have been run, and it fails the commands for every node if it cannot connect to one of them.
"""

# redis-py leaves many of the methods that are inherited here without annotations.
# mypy: allow-untyped-calls

import asyncio
import functools
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import chain, islice
from typing import Any, NamedTuple

import redis
from redis.cluster import ClusterNode, RedisCluster
from redis.exceptions import AskError, ClusterError, RedisClusterException, TryAgainError

from foundation.stores import leases
from foundation.stores.redis.breaker import in_thread
from foundation.stores.redis.commands import Command, key_of, with_source, without_errors
from foundation.stores.redis.discovery import DiscoveredRoute, NoPrimary, ask_all
from foundation.stores.redis.nodes import TIMEOUT_SECONDS, Node
from foundation.stores.redis.shared_pipeline import Answer
from foundation.stores.redis.urls import Address, Location

# How many of the nodes are asked about the slots at first, and how many must answer.
NODES_ASKED, NODES_HEARD = 3, 2


class _LastUsed(threading.local):
    """redis-py does not say which node answered a command that it redirected."""

    node: Node


_last_used = _LastUsed()


class _Client(RedisCluster):
    """Takes its map from the node at `address`, and sends commands through the route's nodes."""

    # It gives up on a moving slot after 0.1 s, since the boards in other slots are waiting too.
    RedisClusterRequestTTL = 4

    def __init__(self, route: DiscoveredRoute, address: Address) -> None:
        self._route = route
        options = {name: value for name, value in route.location.options.items() if name != "db"}
        options.update(socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS)
        super().__init__(
            *address,
            ssl=route.location.uses_tls,
            protocol=2,
            require_full_coverage=False,
            # It must not fetch the map again after an error, from a node chosen at random.
            topology_refresh_min_interval=1e9,
            **options,
        )

    def command(self, **_: Any) -> Any:
        """redis-py would fetch its table of commands from a primary that may be down."""
        return {}

    def determine_slot(self, *command: Any) -> Any:
        return self.keyslot(key_of(command))

    def get_node(self, host: Any = None, port: Any = None, node_name: Any = None) -> ClusterNode:
        """A new primary that is receiving its first slot is not in the map yet."""
        return ClusterNode(host, port)

    def get_redis_connection(self, node: ClusterNode) -> redis.Redis:
        _last_used.node = self._route.usable_node((node.host, node.port))
        leases.check()
        return _last_used.node.client


class _SlotMap(NamedTuple):
    """The map of slots as one node reports it."""

    # Each failover, and each finished move of a slot, is claimed under a new highest epoch.
    epoch: int
    slots_by_node: dict[bytes, list[bytes]]
    address: Address


def _addresses(nodes: list[ClusterNode]) -> list[Address]:
    return sorted((node.host, node.port) for node in nodes)


class ClusterRoute(DiscoveredRoute):
    _client: _Client

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        # These connections are apart from the others, because they wait less long.
        self._asked_node = functools.cache(
            functools.partial(Node, location, socket_timeout=TIMEOUT_SECONDS)
        )
        self._members: list[Address] = []
        self._mapped_slots: dict[bytes, list[bytes]] | None = None
        self._unanswered_at: dict[Address, float] = {}
        self._redirected_read: Future[Answer] | None = None

    def find_primaries(self) -> list[Address]:
        """The map comes from the better informed of two nodes.

        redis-py believes the first that answers, which may not have heard that it was deposed.
        """
        errors = ["no answer in time"]
        try:
            view = self._newest_view(self._members, NODES_HEARD, errors)
            if not view and (seed := self._newest_view(self.location.addresses, 1, errors)):
                members = _addresses(_Client(self, seed.address).get_nodes())
                view = self._newest_view(members, NODES_HEARD, errors)
            if not view:
                raise NoPrimary(f"Too few nodes of the cluster answer ({errors[-1]})")
            if view.slots_by_node != self._mapped_slots:
                self._mapped_slots, self._client = view.slots_by_node, _Client(self, view.address)
                self._members = _addresses(self._client.get_nodes())
        except RedisClusterException as error:
            raise NoPrimary(str(error)) from error
        return _addresses(self._client.get_primaries())

    def _newest_view(self, among: list[Address], wanted: int, errors: list[str]) -> _SlotMap | None:
        wanted = min(wanted, len(among))
        likeliest = sorted(among, key=lambda address: self._unanswered_at.get(address, 0))
        waves = likeliest[:NODES_ASKED], likeliest[NODES_ASKED:]
        answers = chain.from_iterable(ask_all(wave, self._view_of, errors) for wave in waves)
        views = list(islice(answers, wanted))
        return max(views, key=lambda view: view.epoch) if 0 < wanted == len(views) else None

    def _view_of(self, address: Address) -> _SlotMap:
        (listing,) = self._asked_node(address).send_each([(b"CLUSTER", b"NODES")])
        if isinstance(listing, Exception):
            self._unanswered_at[address] = time.monotonic()
            raise listing
        # In each line, word 1 is the address, word 6 the epoch, and the slots start at word 8.
        lines = [line.split() for line in listing.splitlines()]
        if not (epochs := [int(words[6]) for words in lines if words[8:]]):
            raise NoPrimary("The cluster has given out no slots")
        return _SlotMap(max(epochs), {words[1]: words[8:] for words in lines}, address)

    def _owner(self, command: Command) -> Address:
        try:
            node = self._client.get_node_from_key(key_of(command))
        except RedisClusterException as error:
            raise NoPrimary(str(error)) from None
        return node.host, node.port

    def send_each(self, commands: Sequence[Command]) -> list[Any]:
        """Each node gets its share at the same time, so one that hangs delays no other's."""
        self.confirm()
        shares: dict[Address, list[int]] = defaultdict(list)
        replies: list[Any] = [None] * len(commands)
        for at, command in enumerate(commands):
            try:
                shares[self._owner(command)].append(at)
            except NoPrimary as error:
                replies[at] = error
        share_lease = leases.sharer()

        def send_share(address: Address) -> None:
            share_lease()
            answered = self.usable_node(address).send_each([commands[at] for at in shares[address]])
            moving_slots: dict[int, Exception] = {}
            for at, reply in zip(shares[address], answered, strict=True):
                is_unrun = isinstance(reply, AskError | TryAgainError)
                replies[at] = self._redirect(commands[at], moving_slots) if is_unrun else reply

        others = [in_thread(functools.partial(send_share, each)) for each in list(shares)[1:]]
        if shares:
            send_share(next(iter(shares)))
        for other in others:
            other.result()
        return replies

    async def call(self, command: Command, weight: int) -> Answer:
        try:
            return await super().call(command, weight)
        except (AskError, TryAgainError):
            # One read at a time is redirected, which corrects the map for the others. They lose
            # little by failing, since an index that has moved is not served until it is checked.
            if self._redirected_read and not self._redirected_read.done():
                raise
        self._redirected_read = in_thread(functools.partial(self._redirect_read, command))
        answer = asyncio.wrap_future(self._redirected_read)
        try:
            return await asyncio.wait_for(answer, TIMEOUT_SECONDS)
        except TimeoutError:
            raise TryAgainError("Its slot is being moved") from None

    def _redirect_read(self, command: Command) -> Answer:
        (reply,) = without_errors([self._redirect(command, {})])
        return reply, _last_used.node.run_id()

    def _redirect(self, command: Command, moving_slots: dict[int, Exception]) -> Any:
        """Returns the reply or the error. A slot that has failed once is not tried again."""
        client = self._client
        if (slot := client.determine_slot(*command)) in moving_slots:
            return moving_slots[slot]
        try:
            self.confirm()
            # Given a node to start from, redis-py sends nothing again after a timeout.
            owner = ClusterNode(*self._owner(command))
            return client.execute_command(*with_source(command), target_nodes=owner)
        except redis.ResponseError as error:
            return error
        except (ClusterError, RedisClusterException) as error:
            return moving_slots.setdefault(slot, TryAgainError(f"Its slot is being moved: {error}"))
        except redis.RedisError as error:
            return moving_slots.setdefault(slot, error)
        finally:
            # redis-py has changed its map on one node's word, so the next renewal replaces it.
            self._mapped_slots = None
