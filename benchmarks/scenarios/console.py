"""The console's pages over a long history, in an install of their own.

The API would take too long to send that history, so all but each player's first event is inserted
by SQL. Events and decisions cannot be deleted, which is why the install is thrown away.
"""

import re
import time
from pathlib import Path

import httpx

from benchmarks import moderating
from benchmarks.bench import Bench, own_install, settle
from benchmarks.browser import signed_in
from benchmarks.database import Database, connected
from benchmarks.flowrank import GAME, MODE
from benchmarks.population import player_id, player_name
from benchmarks.report import Figure, Outcome, percentile, progress

TARGET_MS = 300
EVENTS_A_PLAYER = 10
VISITS = 5
HISTORY = Path(__file__).with_suffix(".sql")
_LIST_LINK = re.compile(r'href="/admin/(\w+/\w+/)"')


async def run(bench: Bench, outcome: Outcome) -> None:
    async with own_install(bench, bench.flowrank.population.size) as flowrank:
        stack = flowrank.stack
        async with connected(stack) as database:
            await _insert_history(database, moderating.event_count(flowrank), outcome)
            particular = await _particular_pages(database)
        await settle(flowrank, outcome)
        progress("Visiting the pages")
        async with signed_in(stack) as browser:
            home = (await browser.get("/admin/")).text
            # Taken from the sidebar, so that a new list is measured without being named here.
            lists = {path.strip("/"): path for path in _LIST_LINK.findall(home)}
            for name, path in ({"home": ""} | lists | particular).items():
                await _time_page(browser, name, path, outcome)


async def _insert_history(database: Database, cases: int, outcome: Outcome) -> None:
    progress("Inserting events and cases")
    for name, value in (("bench.copies", EVENTS_A_PLAYER - 1), ("bench.cases", cases)):
        await database.row("SELECT set_config(%s, %s, false)", name, str(value))
    await database.run(HISTORY.read_text())
    progress("Vacuuming")
    await database.run("VACUUM ANALYZE")  # As autovacuum would have, over such a history.
    (events,) = await database.row("SELECT count(*) FROM scoring_event")
    outcome.notes.append(
        f"{events:,} events and {cases:,} cases, half of them open, in a throwaway install; all "
        f"but each player's first event were inserted by SQL. Each figure is the median of "
        f"{VISITS} visits after a first one"
    )


async def _particular_pages(database: Database) -> dict[str, str]:
    opened, closed = await database.row(
        "SELECT max(id) FILTER (WHERE state = 'open'), max(id) FILTER (WHERE state = 'closed') "
        "FROM moderation_case"
    )
    player = player_id(1)
    return {
        "an open case": f"moderation/case/{opened}/",
        "a closed case": f"moderation/case/{closed}/",
        "closed cases": "moderation/case/?state=closed",
        "search by ID": f"boards/player/?game={GAME}&q={player}",
        "search by name": f"boards/player/?game={GAME}&q={player_name(1)}",
        "a board": f"boards/board/{GAME}:{MODE}/",
        "a player's events": f"scoring/event/?game={GAME}&q={player}",
        "audit by player": f"boards/auditentry/?player={player}",
        "audit by absent text": "boards/auditentry/?text=nowhere",
    }


async def _time_page(browser: httpx.AsyncClient, name: str, path: str, outcome: Outcome) -> None:
    ms = []
    for _ in range(1 + VISITS):
        began = time.perf_counter()
        answer = await browser.get(f"/admin/{path}")
        ms.append((time.perf_counter() - began) * 1000)
        if answer.status_code != 200:
            outcome.faults.append(f"/admin/{path} gave HTTP {answer.status_code}")
            return
    outcome.figures.append(Figure(f"{name}, ms", percentile(ms[1:], 50), at_most=TARGET_MS))
    if max(ms) > TARGET_MS:
        outcome.notes.append(f"{name}: the first took {ms[0]:.0f} ms, the worst {max(ms):.0f}")
