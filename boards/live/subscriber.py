"""One client. Of the frames that it is offered it keeps the newest, and writes at its own pace."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from boards.access.authentication import Caller
from boards.live import credentials, metrics, resuming
from boards.live.messages import Condition, Status, Text
from boards.live.resuming import ClientCopy
from boards.live.views import View, ViewUpdate
from foundation.http.budget import Hold, budget
from foundation.http.problems import Problem
from foundation.stores.fairness import lane

# A little over a quarter of a second, so that no second holds five changes of a view.
GAP_SECONDS = 0.26

Write = Callable[[Text, str | None], Awaitable[None]]  # Takes a message, and its `resume`.


class Subscriber:
    __slots__ = (
        "_copies",
        "_holds",
        "_lane",
        "_must_report",
        "_reported",
        "_said",
        "_status",
        "_takes_patches",
        "_updates",
        "_woken",
        "credential",
        "ending",
        "expires_at",
        "is_over",
        "is_writing",
        "reported_at",
        "viewer",
        "views",
    )

    def __init__(
        self,
        viewer: Caller | None,
        credential: bytes | None,
        views: Sequence[View],
        takes_patches: bool,
    ) -> None:
        self.viewer = viewer
        self.credential = credential
        self.expires_at = credentials.expiry_of(credential)
        self.views = views
        self.is_over = False
        self.ending: Problem | None = None
        self.reported_at = time.monotonic()
        self.is_writing = False
        self._lane = lane.get()
        self._takes_patches = takes_patches
        self._copies: list[ClientCopy | None] = [None] * len(views)
        self._updates: list[ViewUpdate | None] = [None] * len(views)
        # The large ones among those frames count in the budget, by their place.
        self._holds: dict[int, Hold] = {}
        self._status: Status | None = None
        self._must_report = False
        # By the last status, and by the last message of any type.
        self._reported: Condition | None = None
        self._said: Condition | None = None
        self._woken: asyncio.Future[None] | None = None

    async def start(self, updates: Sequence[ViewUpdate], status: Status, resume: str) -> None:
        """Takes its first frames, and finds out what a client that has been here before holds."""
        for place, update in enumerate(updates):
            self._keep(place, update)
        self._reported = status.condition
        if not (resume and self._takes_patches):
            return
        self.offer_status(status, as_heartbeat=True)
        for place, claim in enumerate(resuming.claims(resume, len(updates))):
            state = updates[place].state_for(self.viewer)
            outcome, hashes = "snapshot", None
            if claim and claim.digest == state.digest:
                outcome, hashes = "current", state.hashes
            elif claim and (hashes := await resuming.recall(claim.digest)):
                outcome = "replayed" if hashes.subject == state.subject else outcome
            if claim and hashes:
                self._copies[place] = claim._replace(hashes=hashes)
            metrics.resumed(outcome)

    def offer(self, view: View, update: ViewUpdate) -> None:
        place = self.views.index(view)
        if self._updates[place] is not None and self.is_writing:
            metrics.skipped()
        self._keep(place, update)
        self._wake()

    def offer_status(self, status: Status, *, as_heartbeat: bool = False) -> None:
        self._status = status
        self._must_report |= as_heartbeat
        self._wake()

    def end(self, problem: Problem | None) -> None:
        """With no problem, the client has gone."""
        if not self.is_over:
            self.is_over, self.ending = True, problem
            for place in range(len(self._updates)):
                self._keep(place, None)
            self._wake()

    def end_if_expired(self) -> None:
        if self.expires_at <= time.time():
            self.end(Problem("unauthenticated", "This token has expired. Connect with a new one."))

    async def run(self, write: Write) -> None:
        """Until it is ended. While a write waits for a slow client, newer frames replace older."""
        quiet_until = 0.0
        while not self.is_over:
            if any(self._updates):
                if (wait := quiet_until - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                if await self._write_updates(write):
                    quiet_until = time.monotonic() + GAP_SECONDS
            elif self._status is not None:
                await self._write_status(write, self._status)
            else:
                self._woken = asyncio.get_running_loop().create_future()
                await self._woken

    async def _write_updates(self, write: Write) -> bool:
        # A status speaks for the frames offered before it, and must not wait behind later ones.
        status, self._status = self._status, None
        wrote = False
        for place in range(len(self._updates)):
            self.end_if_expired()
            if message := self._take_message(place):
                wrote = True
                await self._write(write, *message)
        if status is not None and not self.is_over:
            await self._write_status(write, status)
        return wrote

    def _take_message(self, place: int) -> tuple[Text, str] | None:
        """The view's news and its `resume`. The frame is let go, since the write may be long."""
        if (update := self._updates[place]) is None:
            return None
        self._keep(place, None)
        state, copy = update.state_for(self.viewer), self._copies[place]
        if copy is not None and copy.digest == state.digest:
            return None
        hashes = state.hashes if self._takes_patches else None
        self._copies[place] = ClientCopy(state.version, state.digest, hashes)
        if hashes is not None:
            resuming.keep(hashes)
        resume = resuming.token(self._copies)
        patch = copy and state.patch(copy, resume)
        self._said = state.condition
        metrics.sent("patch" if patch else "snapshot")
        return patch or state.snapshot(resume), resume

    async def _write_status(self, write: Write, status: Status) -> None:
        if self._status is status:
            self._status = None
        if not self._must_report and self._reported == self._said == status.condition:
            return
        self._must_report = False
        self._reported = self._said = status.condition
        self.reported_at = time.monotonic()
        for copy in self._copies:
            if copy is not None and copy.hashes is not None:
                resuming.keep(copy.hashes)
        metrics.sent("status")
        await self._write(write, status.text, None)

    async def _write(self, write: Write, text: Text, resume: str | None) -> None:
        self.is_writing = True
        await write(text, resume)
        self.is_writing = False

    def _keep(self, place: int, update: ViewUpdate | None) -> None:
        self._updates[place] = update = None if self.is_over else update
        if (hold := self._holds.pop(place, None)) is not None:
            budget.release(hold)
        if update is not None and update.large_bytes:
            self._holds[place] = budget.hold(self._lane, update.shared, update.large_bytes)

    def _wake(self) -> None:
        if self._woken is not None and not self._woken.done():
            self._woken.set_result(None)
