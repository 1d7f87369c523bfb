"""Modes that last for one scenario, so that the main board stays as it is."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.database import Database, connected
from benchmarks.flowrank import BACK_OFF, BACKLOG_SECONDS, GAME, FlowRank, for_each
from benchmarks.report import progress
from benchmarks.waiting import wait_until

PREFIX = "scratch-"
SEASON = "S1"
CHAMPIONS, ELITE_PERCENT = 10, 10
TIERS = [
    {"id": "champion", "toRank": CHAMPIONS, "reward": {"gems": 5000}},
    {"id": "elite", "topPercent": ELITE_PERCENT, "reward": {"gems": 100}},
]
STEP_SECONDS = 600
POLL_SECONDS = 0.05

_RECORDED = """
    SELECT season.state, season.next_step_at IS NULL
    FROM boards_season AS season
    JOIN boards_mode AS mode ON mode.id = season.mode_id
    JOIN boards_game AS game ON game.id = mode.game_id
    WHERE (game.slug, mode.slug, season.slug) = (%s, %s, %s)
"""


@dataclass(frozen=True)
class Scratch:
    flowrank: FlowRank
    database: Database

    async def manage(self, method: str, path: str, body: object = None) -> Any:
        """`path` follows `/modes`."""
        whole = f"/v1/games/{GAME}/modes{path}"
        answer = await self.flowrank.client.call(method, whole, self.flowrank.manager_key, body)
        return answer.json()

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
        await self.flowrank.load(mode, named=False)
        await self.wait_until_full(mode)
        return mode

    async def wait_until_full(self, mode: str) -> None:
        flowrank = self.flowrank
        request = flowrank.read(flowrank.population.viewers[0], "/top?limit=1", mode)

        async def obstacle() -> str | None:
            answer = await flowrank.client.send(request)
            if answer.status in BACK_OFF or answer.json()["playerCount"] < flowrank.population.size:
                return str(answer)
            return None

        await wait_until(
            f"{mode} to fill", obstacle, seconds=BACKLOG_SECONDS, every_seconds=POLL_SECONDS
        )

    async def move(self, mode: str, to: str) -> float:
        """Takes SEASON to its next state, and gives the seconds until all of that work was done."""
        started = time.perf_counter()
        await self.manage("POST", f"/{mode}/seasons/{SEASON}/transitions", {"to": to})
        await self.wait_for_state(mode, to)
        return time.perf_counter() - started

    async def wait_for_state(self, mode: str, to: str) -> None:
        async def obstacle() -> str | None:
            state, settled = await self.database.row(_RECORDED, GAME, mode, SEASON)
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

        async def obstacle() -> str | None:
            (owed,) = await self.database.row("SELECT count(*) FROM scoring_modepurge")
            return f"{owed:,} are left" if owed else None

        listed = (each["modeId"] for each in (await self.manage("GET", ""))["modes"])
        if modes := [mode for mode in listed if mode.startswith(PREFIX)]:
            progress("Deleting the scenario's modes")
            await for_each(modes, delete)
        await wait_until("deleted modes to be purged", obstacle, seconds=BACKLOG_SECONDS)


@asynccontextmanager
async def scratch_modes(flowrank: FlowRank) -> AsyncIterator[Scratch]:
    async with connected(flowrank.stack) as database:
        scratch = Scratch(flowrank, database)
        await scratch.clear()  # A run that was killed leaves its modes behind.
        try:
            yield scratch
        finally:
            await scratch.clear()
