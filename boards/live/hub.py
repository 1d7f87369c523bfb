"""All the subscribers of a web process: admitting, credential checks, heartbeats and stopping."""

import asyncio
import resource
import time
from collections import Counter
from collections.abc import Hashable
from datetime import UTC, datetime
from typing import NamedTuple

from django.conf import settings

from boards import restores
from boards.access.authentication import Caller
from boards.board_id import BoardId
from boards.catalog import catalog
from boards.live import credentials
from boards.live.broadcaster import LIGHT_BYTES, Broadcaster
from boards.live.messages import Status
from boards.live.own_groups import OwnGroups
from boards.live.subscriber import Subscriber
from boards.live.views import FriendsView, ReadContext, TopView, View, ViewUpdate
from boards.reads.address import Address, own_group_id, resolve
from foundation.http.problems import Problem
from foundation.stores.fairness import take_turn

TICK_SECONDS = 0.5
HEARTBEAT_SECONDS = 15
STOP_SECONDS = 2
CHECKED_AT_ONCE = 500
LIGHT_VIEW_SIZE = 100
# File descriptors that are left for ordinary requests and the stores, however many feeds are open.
SPARE_FILES = 512


class _BroadcastKey(NamedTuple):
    """Subscribers with the same key share a broadcaster, so slow views do not delay quick ones."""

    board: BoardId
    lane: str
    is_costly: bool
    is_large: bool  # Its updates may have to wait for memory.


class Hub:
    def __init__(self) -> None:
        self._admitted: set[Subscriber] = set()
        self._feeds_by_holder: Counter[Hashable] = Counter()
        self._keys: dict[Subscriber, _BroadcastKey] = {}
        self._broadcasters: dict[_BroadcastKey, Broadcaster] = {}
        self._own_groups = OwnGroups(self._move)
        self._ticking: asyncio.Task[None] | None = None
        self._checking: asyncio.Task[None] | None = None
        self._checked_epoch: Hashable = None
        self._is_stopping = False

    async def admit(self, subscriber: Subscriber, board: str, resume: str) -> None:
        """Makes the first reads, which may raise. If they succeed, the caller must call `leave`."""
        now = datetime.now(UTC)
        address = await resolve(subscriber.viewer, board, now)
        followed = BoardId.parse(board)
        own_group = own_group_id(subscriber.viewer, followed)
        self._check_limits(subscriber.viewer)
        self._admitted.add(subscriber)
        self._feeds_by_holder[_holder(subscriber.viewer)] += 1
        is_long = any(view.size > LIGHT_VIEW_SIZE for view in subscriber.views)
        is_costly = is_long or any(isinstance(view, FriendsView) for view in subscriber.views)
        try:
            if is_long:
                await take_turn()
            # The key may have been revoked before this subscriber was among those being checked.
            if subscriber.credential:
                await credentials.identify(subscriber.credential)
            context = await ReadContext.read(address, now)
            # A view that needs the index joins in later, unless there is no other to show.
            ready = list(filter(context.can_read, subscriber.views)) or subscriber.views
            updates = [await v.read(context) if v in ready else None for v in subscriber.views]
            await subscriber.start(updates, context.status, resume)
            if self._is_stopping:
                raise _stopping()
        except BaseException:
            self.leave(subscriber)
            raise
        if own_group:
            self._own_groups.add(subscriber, own_group, address)
            followed = address.id
        is_large = any(map(_is_large, subscriber.views, updates))
        key = _BroadcastKey(followed, subscriber.lane, is_costly, is_large)
        self._subscribe(subscriber, key, context.status)
        if self._ticking is None:
            self._ticking = asyncio.create_task(self._tick())

    def leave(self, subscriber: Subscriber) -> None:
        subscriber.end(None)
        self._own_groups.discard(subscriber)
        self._unsubscribe(subscriber)
        self._admitted.remove(subscriber)
        self._feeds_by_holder[holder := _holder(subscriber.viewer)] -= 1
        if not self._feeds_by_holder[holder]:
            del self._feeds_by_holder[holder]

    async def stop(self) -> None:
        """Tells every client that the server is stopping, and waits briefly for them to close."""
        self._is_stopping = True
        for subscriber in self._admitted:
            subscriber.end(_stopping())
        deadline = time.monotonic() + STOP_SECONDS
        while self._admitted and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def _check_limits(self, viewer: Caller | None) -> None:
        """Refuses a feed that is one too many for this process, or for its credential."""
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        capacity = min(settings.LIVE_MAX_CONNECTIONS, max(files - SPARE_FILES, files // 2))
        if len(self._admitted) >= capacity:
            raise Problem(
                "overloaded", "This server has all the live feeds it can keep. Try again."
            )
        if viewer is None:  # Anonymous viewers must always leave room for the others.
            limit = min(settings.LIVE_MAX_ANONYMOUS, capacity * 3 // 4)
            who = "Viewers with no credential have"
        elif viewer.player_id is None:
            limit, who = settings.LIVE_MAX_PER_KEY, "This key has"
        else:
            limit, who = settings.LIVE_MAX_PER_PLAYER, "This player has"
        if self._feeds_by_holder[_holder(viewer)] >= limit:
            detail = f"{who} {limit} live feeds open, the limit. Close one first."
            raise Problem("rate_limited", detail)

    def _subscribe(self, subscriber: Subscriber, key: _BroadcastKey, status: Status) -> None:
        if key not in self._broadcasters:
            self._broadcasters[key] = Broadcaster(
                key.board, key.lane, status, self._check_credentials
            )
        self._broadcasters[key].add(subscriber)
        self._keys[subscriber] = key

    async def _move(self, subscriber: Subscriber, address: Address) -> None:
        context = await ReadContext.read(address, datetime.now(UTC))
        if (key := self._keys.get(subscriber)) is not None:  # It may have left during the read.
            self._unsubscribe(subscriber)
            self._subscribe(subscriber, key._replace(board=address.id), context.status)

    def _unsubscribe(self, subscriber: Subscriber) -> None:
        if (key := self._keys.pop(subscriber, None)) is not None:
            broadcaster = self._broadcasters[key]
            broadcaster.remove(subscriber)
            if not broadcaster.subscribers:
                self._broadcasters.pop(key).stop()

    async def _tick(self) -> None:
        while self._keys:
            await asyncio.sleep(TICK_SECONDS)
            now, wall = time.monotonic(), time.time()
            quiet = now - HEARTBEAT_SECONDS + TICK_SECONDS
            for broadcaster in self._broadcasters.values():
                broadcaster.report_if_overdue()
            for subscriber, key in self._keys.items():
                if subscriber.expires_at <= wall:
                    subscriber.end_if_expired()
                if not subscriber.is_writing and subscriber.reported_at < quiet:
                    subscriber.offer_status(self._broadcasters[key].status, as_heartbeat=True)
        self._ticking = None

    async def _check_credentials(self) -> None:
        """Checks every credential again if the catalog has changed. Callers share one check."""
        if self._checking is None and self._checked_epoch != catalog.epoch:
            self._checking = asyncio.create_task(self._check_every_credential())
        if self._checking is not None:
            await asyncio.shield(self._checking)

    async def _check_every_credential(self) -> None:
        epoch = catalog.epoch
        try:
            for count, subscriber in enumerate(list(self._admitted), 1):
                try:
                    if subscriber.credential is None:
                        await restores.refuse_reader_during_hold()
                    else:
                        await credentials.identify(subscriber.credential)
                except Problem as problem:
                    if problem.code not in ("unauthenticated", "restoring"):
                        raise
                    subscriber.end(problem)
                if count % CHECKED_AT_ONCE == 0:
                    await asyncio.sleep(0)
            self._checked_epoch = epoch
        finally:
            self._checking = None


def _holder(viewer: Caller | None) -> Hashable:
    """Whose limit a feed counts against. For a token it is the player, who can get many tokens."""
    return viewer and (viewer.game, viewer.player_id or viewer.key_id)


def _is_large(view: View, update: ViewUpdate | None) -> bool:
    """A top is shared by many clients. Other views are not, so they count as large sooner."""
    limit = LIGHT_BYTES if isinstance(view, TopView) else 0
    return update is not None and update.large_bytes > limit


def _stopping() -> Problem:
    return Problem("unavailable", "This server is stopping. Connect again.")


hub = Hub()
