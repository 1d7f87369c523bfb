"""One board, under the name that clients gave it, as one web process follows it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from boards.access.permissions import credential_needed
from boards.board_id import BoardId
from boards.live import metrics
from boards.live.announcements import listener
from boards.live.messages import Status
from boards.live.subscriber import GAP_SECONDS, Subscriber
from boards.live.views import FriendsView, ReadContext, View, ViewUpdate
from boards.ranking.freshness import STALE_AFTER
from boards.reads import dispatch
from boards.reads.address import Address, locate
from boards.reads.answers import BoardAnswer, heading, is_stale
from boards.reads.queries import FromRank
from foundation.http.budget import budget
from foundation.http.views import as_problem
from foundation.stores.fairness import lane

# Staleness, a new season and a lost announcement are all found by looking this often.
POLL_SECONDS = 0.8
# A list of friends changes without the board's version moving.
FRIENDS_POLL_SECONDS = 2
PATIENCE_SECONDS = 1.5
# Other work gets the event loop in between.
ENTRIES_AT_ONCE = 1_000
# Frames that come to no more are read without waiting for memory, as a public page's are.
LIGHT_BYTES = 128 * 1024


async def look(address: Address, now: datetime) -> tuple[ReadContext, int, Status]:
    """A board's version and status. Views read afterwards are at least as new."""
    board_slice, as_of = await dispatch.read(address, FromRank(1, 1))
    answer = BoardAnswer(*heading(address, board_slice, as_of, now))
    return ReadContext(address, as_of, now), board_slice.version, Status.of(answer)


class _Following:
    """Those who share a view."""

    __slots__ = ("fingerprint", "followers", "large_bytes", "newcomers", "read_at", "version")

    def __init__(self) -> None:
        self.followers: set[Subscriber] = set()
        # They have made a read of their own, and must be given no frame that may be older.
        self.newcomers: set[Subscriber] = set()
        self.fingerprint: int | None = None
        # Of its last frame. The next will be much the same.
        self.large_bytes = 0
        self.version: tuple[bytes, int] | None = None
        self.read_at = 0.0


class Broadcaster:
    def __init__(
        self, board: BoardId, lane_name: str, status: Status, vet: Callable[[], Awaitable[None]]
    ) -> None:
        """`vet` ends the subscribers whose credentials no longer hold."""
        self.status = status
        self.subscribers: set[Subscriber] = set()
        self._board = board
        self._lane = lane_name
        self._vet = vet
        self._views: dict[View, _Following] = {}
        self._newcomers: set[Subscriber] = set()
        self._anonymous: set[Subscriber] = set()
        self._key_prefix: bytes | None = None
        self._version = 0
        self._turning_since: float | None = None
        self._woken = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    def add(self, subscriber: Subscriber) -> None:
        self.subscribers.add(subscriber)
        self._newcomers.add(subscriber)
        if subscriber.viewer is None:
            self._anonymous.add(subscriber)
        for view in subscriber.views:
            self._views.setdefault(view, _Following()).newcomers.add(subscriber)
        self._woken.set()

    def remove(self, subscriber: Subscriber) -> None:
        for group in (self.subscribers, self._newcomers, self._anonymous):
            group.discard(subscriber)
        for view in subscriber.views:
            following = self._views[view]
            following.followers.discard(subscriber)
            following.newcomers.discard(subscriber)
            if not (following.followers or following.newcomers):
                del self._views[view]

    def tell_if_overdue(self) -> None:
        """A long turn must not leave its clients believing that they are current."""
        since = self._turning_since
        is_overdue = since is not None and time.monotonic() - since > STALE_AFTER.total_seconds()
        if is_overdue and not self.status.stale:
            self._report(msgspec.structs.replace(self.status, stale=True), self.subscribers)

    def stop(self) -> None:
        self._task.cancel()
        self._listen_to(None)

    async def _run(self) -> None:
        lane.set(self._lane)
        while True:
            self._woken.clear()
            started = self._turning_since = time.monotonic()
            await self._turn()
            self._turning_since = None
            took = time.monotonic() - started
            # With many views, resting leaves the process time for its requests.
            await asyncio.sleep(max(GAP_SECONDS - took, min(took / 2, GAP_SECONDS)))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(started + POLL_SECONDS - time.monotonic()):
                    await self._woken.wait()

    async def _turn(self) -> None:
        newcomers, self._newcomers = self._newcomers, set()
        try:
            status = await self._refresh()
        except Exception as error:
            problem = None if isinstance(error, TimeoutError) else as_problem(error)
            if problem is not None and problem.status in (404, 409):
                for subscriber in self.subscribers:
                    subscriber.end(problem)
            status = msgspec.structs.replace(self.status, stale=True)
        # While stale, a frame that says otherwise may have gone out, so everyone is told again.
        is_news = status.stale or status.condition != self.status.condition
        self._report(status, self.subscribers if is_news else newcomers)

    def _report(self, status: Status, told: set[Subscriber]) -> None:
        self.status = status
        # One who came during the turn may hold something newer, and is told by the next.
        for subscriber in told - self._newcomers:
            subscriber.offer_status(status)

    async def _refresh(self) -> Status:
        now = datetime.now(UTC)
        async with asyncio.timeout(PATIENCE_SECONDS):
            address = await locate(self._board, now)
            if not address.rulebook.rules.public:
                for subscriber in self._anonymous:
                    subscriber.end(credential_needed())
            await self._vet()
            self._listen_to(address)
            context, self._version, status = await look(address, now)
        version, started = (address.key_prefix, self._version), time.monotonic()
        due = [
            (view, following)
            for view, following in self._views.items()
            if following.version != version
            or following.newcomers
            or (
                isinstance(view, FriendsView) and started - following.read_at > FRIENDS_POLL_SECONDS
            )
        ]
        due.sort(key=lambda each: each[1].read_at)  # Should this turn fail, others lead the next.
        as_of = context.as_of
        for part in _in_parts(due):
            async with self._room_for(part):
                context = context._replace(now=datetime.now(UTC))
                as_of = min(as_of, await self._read(part, context, version))
        if due:
            metrics.refreshed(time.monotonic() - started)
        return msgspec.structs.replace(
            status, as_of=as_of, stale=is_stale(as_of, datetime.now(UTC))
        )

    @contextlib.asynccontextmanager
    async def _room_for(self, views: Sequence[tuple[View, _Following]]) -> AsyncIterator[None]:
        size = sum(following.large_bytes for _, following in views)
        if size <= LIGHT_BYTES:
            yield
            return
        await budget.reserve(size, lambda: self)
        try:
            yield
        finally:
            budget.unreserve(size)

    async def _read(
        self,
        views: Sequence[tuple[View, _Following]],
        context: ReadContext,
        version: tuple[bytes, int],
    ) -> datetime:
        """Offers each view's frame to those for whom it is news. Gives the oldest `asOf`."""
        arrived = [following.newcomers - self._newcomers for _, following in views]
        for _, following in views:
            following.read_at = time.monotonic()
        async with asyncio.timeout(PATIENCE_SECONDS):
            reads = (view.read(context) for view, _ in views)
            updates = await asyncio.gather(*reads, return_exceptions=True)
        as_of = context.as_of
        for (view, following), settled, update in zip(views, arrived, updates, strict=True):
            if not isinstance(update, ViewUpdate):
                continue
            settled &= following.newcomers  # Some may have left.
            following.newcomers -= settled
            following.followers |= settled
            has_changed = update.fingerprint != following.fingerprint
            following.fingerprint, following.large_bytes = update.fingerprint, update.large_bytes
            following.version = version if update.as_of == context.as_of else None
            as_of = min(as_of, update.as_of)
            for subscriber in following.followers if has_changed else settled:
                subscriber.offer(view, update)
        for update in updates:
            if isinstance(update, BaseException):
                raise update
        return as_of

    def _listen_to(self, address: Address | None) -> None:
        key_prefix = address.key_prefix if address else None
        if key_prefix == self._key_prefix:
            return
        if self._key_prefix is not None:
            listener.discard(self._key_prefix, self._on_announcement)
        if address is not None:
            with_mode = None if address.kind.has_index else address.rulebook.mode_id
            listener.add(address.key_prefix, self._on_announcement, with_mode=with_mode)
        self._key_prefix = key_prefix

    def _on_announcement(self, version: int) -> None:
        if version > self._version:
            self._woken.set()


def _in_parts(due: list[tuple[View, _Following]]) -> Iterator[list[tuple[View, _Following]]]:
    part, size = [], 0
    for each in due:
        part.append(each)
        size += each[0].size
        if size >= ENTRIES_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part
