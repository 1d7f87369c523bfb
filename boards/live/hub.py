"""All of a web process's subscribers: who may stay, who is due a heartbeat, and the way out."""

import asyncio
import time
from collections.abc import Hashable
from datetime import UTC, datetime
from typing import NamedTuple

from boards import restores
from boards.board_id import BoardId
from boards.catalog import catalog
from boards.live import credentials, limits
from boards.live.broadcaster import LIGHT_BYTES, Broadcaster, look
from boards.live.messages import Status
from boards.live.own_groups import OwnGroups
from boards.live.subscriber import Subscriber
from boards.live.views import FriendsView, TopView, View, ViewUpdate
from boards.reads.address import Address, own_group_id, resolve
from foundation.http.problems import Problem
from foundation.stores.fairness import lane, take_turn

ROUND_SECONDS = 0.5
HEARTBEAT_SECONDS = 15
PARTING_SECONDS = 2
VETTED_AT_ONCE = 500
LIGHT_VIEW_SIZE = 100


class _Company(NamedTuple):
    """Those who share a watch, and so its pace: no crowd or costly view slows the other kinds."""

    board: BoardId
    lane: str
    is_costly: bool
    # Its frames may have to wait for memory.
    is_large: bool


class Hub:
    def __init__(self) -> None:
        self._seats: dict[Subscriber, Hashable] = {}
        self._companies: dict[Subscriber, _Company] = {}
        self._broadcasters: dict[_Company, Broadcaster] = {}
        self._own_groups = OwnGroups(self._move)
        self._rounds: asyncio.Task[None] | None = None
        self._vetting: asyncio.Task[None] | None = None
        self._vetted_in: Hashable = None
        self._is_stopping = False

    async def admit(self, subscriber: Subscriber, board: str, resume: str) -> None:
        """Makes its first reads, and raises what a read would. Once admitted, it must `leave`."""
        now = datetime.now(UTC)
        address = await resolve(subscriber.viewer, board, now)
        followed = BoardId.parse(board)
        own_group = own_group_id(subscriber.viewer, followed)
        self._seats[subscriber] = limits.take_seat(subscriber.viewer)
        is_long = any(view.size > LIGHT_VIEW_SIZE for view in subscriber.views)
        is_costly = is_long or any(isinstance(view, FriendsView) for view in subscriber.views)
        try:
            if is_long:
                await take_turn()
            if subscriber.credential:  # From here on it is vetted with the rest.
                await credentials.identify(subscriber.credential)
            context, _, status = await look(address, now)
            updates = [await view.read(context) for view in subscriber.views]
            await subscriber.start(updates, status, resume)
            if self._is_stopping:
                raise _stopping()
        except BaseException:
            self.leave(subscriber)
            raise
        if own_group:
            self._own_groups.add(subscriber, own_group, address)
            followed = address.id
        is_large = any(map(_is_large, subscriber.views, updates))
        self._subscribe(subscriber, _Company(followed, lane.get(), is_costly, is_large), status)
        if self._rounds is None:
            self._rounds = asyncio.create_task(self._make_rounds())

    def leave(self, subscriber: Subscriber) -> None:
        """Its connection is closed."""
        subscriber.end(None)
        self._own_groups.discard(subscriber)
        self._unsubscribe(subscriber)
        limits.give_up_seat(self._seats.pop(subscriber))

    async def stop(self) -> None:
        """Tells every client, and gives them a moment to hear it."""
        self._is_stopping = True
        for subscriber in self._seats:
            subscriber.end(_stopping())
        deadline = time.monotonic() + PARTING_SECONDS
        while self._seats and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def _subscribe(self, subscriber: Subscriber, company: _Company, status: Status) -> None:
        if company not in self._broadcasters:
            self._broadcasters[company] = Broadcaster(
                company.board, company.lane, status, self._vet
            )
        self._broadcasters[company].add(subscriber)
        self._companies[subscriber] = company

    async def _move(self, subscriber: Subscriber, address: Address) -> None:
        _, _, status = await look(address, datetime.now(UTC))
        if (company := self._companies.get(subscriber)) is not None:  # Unless it has gone.
            self._unsubscribe(subscriber)
            self._subscribe(subscriber, company._replace(board=address.id), status)

    def _unsubscribe(self, subscriber: Subscriber) -> None:
        if (company := self._companies.pop(subscriber, None)) is not None:
            broadcaster = self._broadcasters[company]
            broadcaster.remove(subscriber)
            if not broadcaster.subscribers:
                self._broadcasters.pop(company).stop()

    async def _make_rounds(self) -> None:
        while self._companies:
            await asyncio.sleep(ROUND_SECONDS)
            now, wall = time.monotonic(), time.time()
            quiet = now - HEARTBEAT_SECONDS + ROUND_SECONDS
            for broadcaster in self._broadcasters.values():
                broadcaster.tell_if_overdue()
            for subscriber, company in self._companies.items():
                if subscriber.expires_at <= wall:
                    subscriber.end_if_expired()
                if not subscriber.is_writing and subscriber.reported_at < quiet:
                    subscriber.offer_status(self._broadcasters[company].status, as_heartbeat=True)
        self._rounds = None

    async def _vet(self) -> None:
        """Returns once every credential has been checked against what is now known of keys."""
        if self._vetting is None and self._vetted_in != catalog.epoch:
            self._vetting = asyncio.create_task(self._vet_all())
        if self._vetting is not None:
            await asyncio.shield(self._vetting)

    async def _vet_all(self) -> None:
        epoch = catalog.epoch
        try:
            for count, subscriber in enumerate(list(self._seats), 1):
                try:
                    if subscriber.credential is None:
                        await restores.refuse_reader_during_hold()
                    else:
                        await credentials.identify(subscriber.credential)
                except Problem as problem:
                    if problem.code not in ("unauthenticated", "restoring"):
                        raise
                    subscriber.end(problem)
                if count % VETTED_AT_ONCE == 0:
                    await asyncio.sleep(0)
            self._vetted_in = epoch
        finally:
            self._vetting = None


def _is_large(view: View, update: ViewUpdate) -> bool:
    """Many clients share a short top. Any other view is one client's, so such frames add up."""
    return update.large_bytes > (LIGHT_BYTES if isinstance(view, TopView) else 0)


def _stopping() -> Problem:
    return Problem("unavailable", "This server is stopping. Connect again.")


hub = Hub()
