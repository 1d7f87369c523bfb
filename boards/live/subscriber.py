"""One client. Of the frames that it is offered it keeps the newest, and writes at its own pace."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from boards.access.authentication import Caller
from boards.live import credentials, metrics, resuming
from boards.live.messages import Condition, Status, Text
from boards.live.resuming import Held
from boards.live.views import Frame, View
from foundation.http.budget import Hold, budget
from foundation.http.problems import Problem
from foundation.stores.fairness import lane

# A little over a quarter of a second, so that no second holds five changes of a view.
GAP_SECONDS = 0.26

Write = Callable[[Text, str | None], Awaitable[None]]  # Takes a message, and its `resume`.


class Subscriber:
    __slots__ = (
        "_frames",
        "_held",
        "_holds",
        "_lane",
        "_must_report",
        "_reported",
        "_said",
        "_status",
        "_takes_patches",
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
        self._held: list[Held | None] = [None] * len(views)
        self._frames: list[Frame | None] = [None] * len(views)
        # The large ones among those frames count in the budget, by their place.
        self._holds: dict[int, Hold] = {}
        self._status: Status | None = None
        self._must_report = False
        # By the last status, and by the last message of any type.
        self._reported: Condition | None = None
        self._said: Condition | None = None
        self._woken: asyncio.Future[None] | None = None

    async def start(self, frames: Sequence[Frame], status: Status, resume: str) -> None:
        """Takes its first frames, and finds out what a client that has been here before holds."""
        for place, frame in enumerate(frames):
            self._keep(place, frame)
        self._reported = status.condition
        if not (resume and self._takes_patches):
            return
        self.offer_status(status, as_heartbeat=True)
        for place, claim in enumerate(resuming.claims(resume, len(frames))):
            state = frames[place].state_for(self.viewer)
            outcome, outline = "snapshot", None
            if claim and claim.digest == state.digest:
                outcome, outline = "current", state.outline
            elif claim and (outline := await resuming.recall(claim.digest)):
                outcome = "replayed" if outline.subject == state.subject else outcome
            if claim and outline:
                self._held[place] = claim._replace(outline=outline)
            metrics.resumed(outcome)

    def offer(self, view: View, frame: Frame) -> None:
        place = self.views.index(view)
        if self._frames[place] is not None and self.is_writing:
            metrics.skipped()
        self._keep(place, frame)
        self._wake()

    def offer_status(self, status: Status, *, as_heartbeat: bool = False) -> None:
        self._status = status
        self._must_report |= as_heartbeat
        self._wake()

    def end(self, problem: Problem | None) -> None:
        """With no problem, the client has gone."""
        if not self.is_over:
            self.is_over, self.ending = True, problem
            for place in range(len(self._frames)):
                self._keep(place, None)
            self._wake()

    def end_if_expired(self) -> None:
        if self.expires_at <= time.time():
            self.end(Problem("unauthenticated", "This token has expired. Connect with a new one."))

    async def run(self, write: Write) -> None:
        """Until it is ended. While a write waits for a slow client, newer frames replace older."""
        quiet_until = 0.0
        while not self.is_over:
            if any(self._frames):
                if (wait := quiet_until - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                if await self._write_frames(write):
                    quiet_until = time.monotonic() + GAP_SECONDS
            elif self._status is not None:
                await self._write_status(write, self._status)
            else:
                self._woken = asyncio.get_running_loop().create_future()
                await self._woken

    async def _write_frames(self, write: Write) -> bool:
        # A status speaks for the frames offered before it, and must not wait behind later ones.
        status, self._status = self._status, None
        wrote = False
        for place in range(len(self._frames)):
            self.end_if_expired()
            if message := self._take_message(place):
                wrote = True
                await self._write(write, *message)
        if status is not None and not self.is_over:
            await self._write_status(write, status)
        return wrote

    def _take_message(self, place: int) -> tuple[Text, str] | None:
        """The view's news and its `resume`. The frame is let go, since the write may be long."""
        if (frame := self._frames[place]) is None:
            return None
        self._keep(place, None)
        state, held = frame.state_for(self.viewer), self._held[place]
        if held is not None and held.digest == state.digest:
            return None
        outline = state.outline if self._takes_patches else None
        self._held[place] = Held(state.version, state.digest, outline)
        if outline is not None:
            resuming.keep(outline)
        resume = resuming.token(self._held)
        patch = held and state.patch(held, resume)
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
        for held in self._held:
            if held is not None and held.outline is not None:
                resuming.keep(held.outline)
        metrics.sent("status")
        await self._write(write, status.text, None)

    async def _write(self, write: Write, text: Text, resume: str | None) -> None:
        self.is_writing = True
        await write(text, resume)
        self.is_writing = False

    def _keep(self, place: int, frame: Frame | None) -> None:
        self._frames[place] = frame = None if self.is_over else frame
        if (hold := self._holds.pop(place, None)) is not None:
            budget.release(hold)
        if frame is not None and frame.large_bytes:
            self._holds[place] = budget.hold(self._lane, frame.shared, frame.large_bytes)

    def _wake(self) -> None:
        if self._woken is not None and not self._woken.done():
            self._woken.set_result(None)
