"""Modes that last for one scenario, so that the main board stays as it is."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.database import Database, connected
from benchmarks.flowrank import BACKLOG_SECONDS, GAME, FlowRank, for_each
from benchmarks.report import progress
from benchmarks.waiting import wait_until

PREFIX = "scratch-"
SEASON = "S1"
CHAMPIONS, ELITE_PERCENT = 10, 10
TIERS = [
    {"id": "champion", "toRank": CHAMPIONS, "reward": {"gems": 5000}},
    {"id": "elite", "topPercent": ELITE_PERCENT, "reward": {"gems": 100}},
]
ALL_TIME = [{"every": "all-time"}]
STEP_SECONDS = 600
POLL_SECONDS = 0.05

# The row ID of a mode. Its one parameter is the mode's ID.
MODE_ROW = f"""(
    SELECT mode.id FROM boards_mode AS mode JOIN boards_game AS game ON game.id = mode.game_id
    WHERE game.slug = '{GAME}' AND mode.slug = %s
)"""
_RECORDED = f"""
    SELECT state, next_step_at IS NULL FROM boards_season WHERE mode_id = {MODE_ROW} AND slug = %s
"""


@dataclass(frozen=True)
class Scratch:
    flowrank: FlowRank
    database: Database

    async def manage(self, method: str, path: str, body: object = None) -> Any:
        """`path` follows `/modes`."""
        return await self.flowrank.manage(method, f"/modes{path}", body)

    async def add_mode(self, name: str, **rules: object) -> str:
        await self.manage("PUT", f"/{PREFIX}{name}", {"policy": "highest", **rules})
        return PREFIX + name

    async def add_season(self, name: str) -> str:
        return await self.define_season(PREFIX + name)

    async def define_season(self, mode: str) -> str:
        """A mode with reward tiers, whose manual season SEASON began a day ago."""
        rules = {"policy": "highest", "schedules": [{"every": "manual", "rewards": TIERS}]}
        await self.manage("PUT", f"/{mode}", rules)
        dates = {"startsAt": datetime.now(UTC) - timedelta(days=1)}
        await self.manage("PUT", f"/{mode}/seasons/{SEASON}", dates)
        return mode

    async def add_full_season(self, name: str) -> str:
        mode = await self.add_season(name)
        await self.flowrank.load(mode)
        await self.wait_until_full(mode)
        return mode

    async def wait_until_full(self, mode: str) -> None:
        flowrank = self.flowrank
        request = flowrank.read(flowrank.population.viewers[0], "/top?limit=1", mode)
        await flowrank.poll(
            f"{mode} to fill",
            request,
            lambda top: top["playerCount"] >= flowrank.population.size and "fallback" not in top,
            seconds=BACKLOG_SECONDS,
            every_seconds=POLL_SECONDS,
        )

    async def move(self, mode: str, to: str) -> float:
        """Takes SEASON to its next state, and gives the seconds until all of that work was done."""
        started = time.perf_counter()
        await self.manage("POST", f"/{mode}/seasons/{SEASON}/transitions", {"to": to})
        await self.wait_for_state(mode, to)
        return time.perf_counter() - started

    async def wait_for_state(self, mode: str, to: str) -> None:
        async def obstacle() -> str | None:
            state, settled = await self.database.row(_RECORDED, mode, SEASON)
            return None if state == to and (settled or to != "archived") else f"it is {state}"

        await wait_until(
            f"{mode} to be {to}",
            obstacle,
            seconds=self.flowrank.patience_seconds,
            every_seconds=POLL_SECONDS,
        )

    async def clear(self) -> None:
        async def delete(mode: str) -> None:
            await self.manage("DELETE", f"/{mode}?confirm={mode}")

        listed = (each["modeId"] for each in (await self.manage("GET", ""))["modes"])
        if modes := [mode for mode in listed if mode.startswith(PREFIX)]:
            progress("Deleting the scenario's modes")
            await for_each(modes, delete)
        purged = "NOT EXISTS (SELECT FROM scoring_modepurge)"
        await self.database.wait_for("deleted modes to be purged", purged, seconds=BACKLOG_SECONDS)


@asynccontextmanager
async def scratch_modes(flowrank: FlowRank) -> AsyncIterator[Scratch]:
    async with connected(flowrank.stack) as database:
        scratch = Scratch(flowrank, database)
        await scratch.clear()  # A run that was killed leaves its modes behind.
        try:
            yield scratch
        finally:
            await scratch.clear()
