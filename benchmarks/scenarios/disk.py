"""The disk that each entry, player, event and archived player takes, with their indexes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.bench import Bench
from benchmarks.database import Database, connected
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import MODE_ROW, SEASON, Scratch, scratch_modes

EVENT_TABLES = ("scoring_storedevent", "scoring_eventcontext", "scoring_receipt")
# Few, so that their rows hardly change the other figures of a later round.
ARCHIVED_PLAYERS = 10_000

_HAS_NO_STANDINGS = f"""
    (SELECT NOT has_standings FROM boards_season WHERE mode_id = {MODE_ROW} AND slug = %s)
"""
_BYTES = """
    SELECT coalesce(sum(pg_total_relation_size(relid)), pg_total_relation_size(%s::regclass))
    FROM pg_partition_tree(%s::regclass)
"""
_COUNTS = """
    SELECT sum(player_count)::bigint, (SELECT count(*) FROM boards_player),
           sum(event_count)::bigint, pg_database_size(current_database())
    FROM boards_board
"""


async def run(bench: Bench, outcome: Outcome) -> None:
    async with connected(bench.flowrank.stack) as database:
        entries, players, events, total_bytes = await database.row(_COUNTS)
        for measure, count, tables, most in (
            ("an entry", entries, ["boards_standing"], 130),
            ("a player", players, ["boards_player"], None),
            ("an event", events, EVENT_TABLES, 220),
        ):
            each = await table_bytes(database, *tables) / count
            outcome.figures.append(Figure(f"disk bytes {measure}", each, decimals=0, at_most=most))
    outcome.figures.append(Figure("database, GB", total_bytes / 1e9, decimals=2))
    flowrank, size = bench.flowrank, min(ARCHIVED_PLAYERS, players)
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_season("disk")
        await flowrank.load(mode, size=size)
        await scratch.database.wait_until_nothing_is_owed(flowrank.patience_seconds)
        async with measuring_archive(scratch, mode, size, outcome):
            for state in ("closed", "review", "finalized", "archived"):
                await scratch.move(mode, state)


@asynccontextmanager
async def measuring_archive(
    scratch: Scratch, mode: str, player_count: int, outcome: Outcome
) -> AsyncIterator[None]:
    """Reports what a season that the block archives takes, once its standings are gone."""
    database, patience = scratch.database, scratch.flowrank.patience_seconds
    await database.run("VACUUM FULL boards_finalentry")  # Or free space would hide its growth.
    before = await table_bytes(database, "boards_finalentry")
    yield
    await database.wait_for(
        "its standings to go", _HAS_NO_STANDINGS, mode, SEASON, seconds=patience
    )
    each = (await table_bytes(database, "boards_finalentry") - before) / player_count
    outcome.figures.append(Figure("disk bytes an archived player", each, decimals=0))


async def table_bytes(database: Database, *tables: str) -> int:
    return sum([int((await database.row(_BYTES, table, table))[0]) for table in tables])
