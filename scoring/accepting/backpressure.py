"""Refuses a mode's events while they come faster than the workers can apply them.

Only growth while the workers run counts. What piles up while they are down is let in, and the
backlog may then shrink for as long as it takes without any event being refused.
"""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings

from foundation.http.problems import Problem
from foundation.stores.fairness import SHARED_LANE, Overloaded, lane
from foundation.stores.postgres import DATABASE_DOWN, Statements, management
from scoring.accepting.submission import Submission

sql = Statements(__file__)

LOOK_EVERY_SECONDS = 5.0
COUNTED_AFTER_SECONDS = 5.0
FORGET_AFTER_SECONDS = 30.0
# Counting a large backlog is slow, so it may take only this fraction of the time.
MAX_TIME_SHARE = 0.05


class _Backlog(NamedTuple):
    first_id: int
    ceiling: int


class Backpressure:
    def __init__(self) -> None:
        self._backlogs: dict[tuple[str, str], _Backlog] = {}
        self._full_modes: set[tuple[str, str]] = set()
        self._next_look = 0.0
        self._looking: asyncio.Task[None] | None = None
        self._reminder: asyncio.TimerHandle | None = None

    def check(self, submissions: Sequence[Submission]) -> None:
        if self._looking is None and time.monotonic() >= self._next_look:
            self._begin_look()
        for each in submissions if self._full_modes else ():
            if (each.sender.game, each.mode) in self._full_modes:
                detail = f"Events for {each.mode} come faster than they can be applied. Slow down."
                wait = timedelta(seconds=LOOK_EVERY_SECONDS)
                raise Problem("overloaded", detail, retry_after=wait)

    def _begin_look(self) -> None:
        if self._reminder is not None:
            self._reminder.cancel()
        self._looking = asyncio.create_task(self._look())

    async def _look(self) -> None:
        lane.set(SHARED_LANE)
        started = time.monotonic()
        if started > self._next_look + FORGET_AFTER_SECONDS:
            self._backlogs = {}  # The workers may have been down in between.
        rows = []  # If the backlog cannot be measured, no mode is refused.
        try:
            with contextlib.suppress(Overloaded, *DATABASE_DOWN):
                rows = await management.run(lambda: sql("backlogs", age=COUNTED_AFTER_SECONDS))
        finally:
            self._update_full_modes(rows)
            spent = time.monotonic() - started
            period = max(LOOK_EVERY_SECONDS, min(spent / MAX_TIME_SHARE, 30))
            self._next_look, self._looking = started + period, None
            if self._full_modes:  # Refused senders may go quiet, and then no submit prompts a look.
                loop = asyncio.get_running_loop()
                self._reminder = loop.call_later(period - spent, self._begin_look)

    def _update_full_modes(self, rows: list[tuple[str, str, int, int]]) -> None:
        before, self._backlogs, self._full_modes = self._backlogs, {}, set()
        for game, mode, first_id, size in rows:
            ceiling = size + settings.MAX_BACKLOG_GROWTH
            if (last := before.get((game, mode))) and last.first_id != first_id:
                ceiling = min(ceiling, last.ceiling)
            self._backlogs[game, mode] = _Backlog(first_id, ceiling)
            if size > ceiling:
                self._full_modes.add((game, mode))


backpressure = Backpressure()
