"""Makes a new install and fills its main board by SQL, many times faster than the API would.

The API stores the first event, which makes the season and the board. PostgreSQL then runs alone
while the tables are written. The index is left for FlowRank to rebuild when it next starts.
"""

import math
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
import uvloop
from psycopg.rows import dict_row

from benchmarks.client import Client
from benchmarks.errors import BenchmarkError
from benchmarks.flowrank import MODE, FlowRank
from benchmarks.population import SHUFFLE, STRIDE, Population
from benchmarks.report import progress
from benchmarks.scratch import scratch_modes
from benchmarks.stack import Stack, started
from foundation.stores.postgres import Statements
from operations.local import postgres
from operations.local.data_dir import DataDir
from operations.local.python import PROJECT_ROOT
from operations.local.supervisor import supervising

sql = Statements(__file__)
partitions_sql = Statements(str(PROJECT_ROOT / "scoring/history/partitions.py"))

# In this order, two at a time end at about the same moment.
TABLES = ("scoring_storedevent", "scoring_receipt", "boards_standing", "boards_player")
TABLES_AT_ONCE = 2
# The tables, their indexes, and the files in which those are sorted.
DISK_BYTES_A_PLAYER = 350
DISK_BYTES_AN_EVENT = 330
# The default of the setting, and the row IDs that each partition owns.
EVENTS_PER_PARTITION = 50_000_000
IDS_PER_PARTITION = 10**12
SETTINGS = {
    # A new index then needs no WAL, nor does a table filled in the transaction that emptied it.
    "wal_level": "minimal",
    "max_wal_senders": "0",
    # Triggers do not fire, so the first event can be taken away again.
    "session_replication_role": "replica",
    "autovacuum": "off",
    "maintenance_work_mem": "1GB",
    "max_parallel_maintenance_workers": "0",
}


def load(data: Path, population: Population, events: int) -> None:
    """`data` must hold no install, since its tables are emptied."""
    data.mkdir(parents=True, exist_ok=True)
    if any(data.iterdir()):
        raise BenchmarkError(f"{data} is not empty. Give --data a new directory.")
    needed = population.size * DISK_BYTES_A_PLAYER + events * DISK_BYTES_AN_EVENT
    free = shutil.disk_usage(data).free
    if needed > free:
        raise BenchmarkError(
            f"The load needs {needed / 1e9:.0f} GB in {data}, which has {free / 1e9:.0f} GB free."
        )
    progress(f"Loading {population.size:,} players and {events:,} events by SQL")
    began = time.perf_counter()
    with started(data, None) as stack:
        uvloop.run(_store_first_event(stack, population))
    try:
        # PostgreSQL stops first, so that a failure or Ctrl-C does not wait for the other tables.
        with ThreadPoolExecutor(TABLES_AT_ONCE) as pool, postgres_alone(data) as url:
            _fill_tables(pool, url, population, events)
    except psycopg.Error as error:
        raise BenchmarkError(f"The load failed, so delete {data}: {error}") from None
    progress(f"Loaded in {time.perf_counter() - began:.0f} s")


async def _store_first_event(stack: Stack, population: Population) -> None:
    with closing(Client(stack.address)) as client:
        flowrank = FlowRank(client, population, 0, stack)
        await flowrank.create_keys()
        async with scratch_modes(flowrank) as scratch:
            await scratch.define_season(MODE)
        await flowrank.drain()


@contextmanager
def postgres_alone(data: Path) -> Iterator[str]:
    with (
        supervising(DataDir.create(data), progress) as supervisor,
        postgres.running(supervisor, SETTINGS) as url,
    ):
        yield url


def _fill_tables(pool: ThreadPoolExecutor, url: str, population: Population, events: int) -> None:
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as connection:
        (owners,) = connection.execute(sql.text("owners"), {})
        params = owners | {"players": population.size, "uuids": population.has_uuids}
        params |= {"stride": STRIDE, "shuffle": SHUFFLE, "events": events}
        params |= {"partition_events": EVENTS_PER_PARTITION, "partition_ids": IDS_PER_PARTITION}
        for number in range(1, math.ceil(events / EVENTS_PER_PARTITION)):
            _add_partition(connection, number, params)
        filling = [pool.submit(fill, url, table, sql.text(table), params) for table in TABLES]
        for filled in as_completed(filling):
            filled.result()
        connection.execute(sql.text("finish"), params)
        connection.execute("CHECKPOINT")


def _add_partition(line: psycopg.Connection[Any], number: int, params: dict[str, Any]) -> None:
    first, end = number * IDS_PER_PARTITION, (number + 1) * IDS_PER_PARTITION
    for name in ("create", "attach"):
        statements = partitions_sql.text(name).decode()
        line.execute(statements.format(table=f"scoring_event_{number}", first=first, end=end))
    line.execute(sql.text("note_partition"), params | {"number": number})


def fill(url: str, table: str, insert: bytes, params: dict[str, Any]) -> None:
    """Replaces the table's rows, and builds its indexes afterwards."""
    began = time.perf_counter()
    with psycopg.connect(url, autocommit=True) as connection:
        indexes = connection.execute(sql.text("indexes"), {"table": table}).fetchall()
        with connection.transaction():
            for drop, _ in indexes:
                connection.execute(drop)
            connection.execute(f"TRUNCATE {table}")
            connection.execute(insert, params)
        progress(f"  {table}: rows after {time.perf_counter() - began:.0f} s")
        # Now, or the first reader of each page would have to write it again.
        connection.execute(f"VACUUM {table}")
        for _, create in indexes:
            connection.execute(create)
        connection.execute(f"ANALYZE {table}")
    progress(f"  {table}: indexes after {time.perf_counter() - began:.0f} s")
