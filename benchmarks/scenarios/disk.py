"""What PostgreSQL keeps on disk for each entry, player and event, with their indexes."""

from benchmarks.bench import Bench
from benchmarks.database import Database, connected
from benchmarks.report import Figure, Outcome

EVENT_TABLES = ("scoring_storedevent", "scoring_eventcontext", "scoring_receipt")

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


async def table_bytes(database: Database, *tables: str) -> int:
    return sum([int((await database.row(_BYTES, table, table))[0]) for table in tables])
