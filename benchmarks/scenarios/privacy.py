"""Exporting a player with very many events, and erasing players from a long audit trail.

The trail is inserted by SQL and cannot be deleted, so the install is a throwaway one.
"""

import time

import httpx

from benchmarks import footprint, moderating
from benchmarks.bench import Bench, own_install
from benchmarks.browser import signed_in
from benchmarks.database import Database, connected
from benchmarks.flowrank import GAME, MODE, FlowRank, for_each
from benchmarks.moderating import GIVE_UP_SECONDS
from benchmarks.report import Figure, Outcome, progress
from benchmarks.scenarios.one_player import EVENTS, GROWTH_TARGET_MIB, METADATA

PLAYERS = 10_000
AUDIT_ENTRIES = 1_000_000
ERASURES = (1, 50)
_TRAIL = f"""
    INSERT INTO boards_auditentry (game_id, actor, action, target, reason, details)
    SELECT id, 'staff bench', 'decision.ban', 'player',
           'Impossible times in a lobby with suspect' || n % 5000 || ', three matches running',
           '{{}}'
    FROM boards_game, generate_series(1, {AUDIT_ENTRIES}) AS n WHERE slug = '{GAME}'
"""


async def run_export(bench: Bench, outcome: Outcome) -> None:
    async with own_install(bench, PLAYERS) as flowrank, connected(flowrank.stack) as database:
        fields = {"playerId": "busy", "metadata": METADATA}
        events = (moderating.event(MODE, 0, score, **fields) for score in range(EVENTS))
        for batch in moderating.batches(flowrank, events, 250):
            await flowrank.store(batch)
        await database.wait_until_nothing_is_owed(GIVE_UP_SECONDS)
        (row_id,) = await database.row("SELECT id FROM boards_player WHERE external_id = 'busy'")
        async with signed_in(flowrank.stack) as browser:
            await browser.get(f"/admin/boards/player/{row_id}/")  # Loads the console's code.
            for way, path in [
                ("API", f"/v1/games/{GAME}/players/busy/export"),
                ("console", f"/admin/boards/player/{row_id}/export/"),
            ]:
                await _download(flowrank, browser, way, path, outcome)


async def _download(
    flowrank: FlowRank, browser: httpx.AsyncClient, way: str, path: str, outcome: Outcome
) -> None:
    began, size = time.perf_counter(), 0
    headers = {"Authorization": f"Bearer {flowrank.manager_key}"}
    async with (
        footprint.watched(flowrank.stack.family("web")) as memory,
        browser.stream("GET", path, headers=headers) as answer,
    ):
        async for chunk in answer.aiter_bytes():
            size += len(chunk)
    if size < EVENTS * len(METADATA["replay"]):
        outcome.faults.append(f"The {way}'s export had only {size:,} bytes")
    outcome.figures += [
        Figure(f"{way}: s", time.perf_counter() - began, decimals=1),
        Figure(f"{way}: web's growth, MiB", memory.growth_mib, at_most=GROWTH_TARGET_MIB),
    ]


async def run_erasure(bench: Bench, outcome: Outcome) -> None:
    async with own_install(bench, PLAYERS) as flowrank, connected(flowrank.stack) as database:
        progress(f"Inserting {AUDIT_ENTRIES:,} audit entries")
        await database.run(_TRAIL)
        await database.run("VACUUM ANALYZE boards_auditentry")
        first = 0
        for count in ERASURES:
            began = time.perf_counter()
            await _erase(flowrank, database, range(first, first + count))
            outcome.figures.append(
                Figure(f"erase {count} at once: s", time.perf_counter() - began, decimals=1)
            )
            first += count
        redacted = "SELECT count(*) FROM boards_auditentry WHERE strpos(reason, '[erased]') > 0"
        if (await database.row(redacted))[0] != first * AUDIT_ENTRIES // 5000:
            outcome.faults.append("The wrong number of reasons lost a name")


async def _erase(flowrank: FlowRank, database: Database, numbers: range) -> None:
    async def ask(number: int) -> None:
        await flowrank.manage("DELETE", f"/players/suspect{number}")

    await for_each(numbers, ask)
    are_done = "NOT EXISTS (SELECT FROM moderation_erasure)"
    await database.wait_for("the erasures", are_done, seconds=GIVE_UP_SECONDS)
