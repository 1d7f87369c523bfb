"""Reading millions of rows as of one moment, in flat memory and with no snapshot left open.

An open snapshot would keep vacuum from the inbox and the outbox, whose dead rows slow every score.
PostgreSQL therefore sets the rows aside, on disk if need be, and they are fetched from there.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from typing import Any

import psycopg
from django.db import connection, transaction
from psycopg.sql import SQL

from foundation.stores.pooling import own_connection
from foundation.stores.postgres import Call, Statements, in_one_round_trip

sql = Statements(__file__)

ROWS_PER_FETCH = 10_000
# Fewer rows than this are fetched in one go, by index, even where the planner would scan.
MANY_ROWS = 20_000

# Called with the name of the step under way, the amount done, and the total.
Progress = Callable[[str, int, int], None]


def no_progress(step: str, done: int, total: int) -> None:
    """The `Progress` of work that nobody waits for."""


@contextmanager
def one_snapshot(*, of_events: bool = False, writes: bool = False) -> Iterator[None]:
    with transaction.atomic():
        sql("one_snapshot_to_write" if writes else "one_snapshot")
        if of_events:
            sql("lock_events")
        sql("by_index")
        yield


def select(until: ExitStack, call: Call, about: int) -> Iterable[Any]:
    """Call it inside `one_snapshot`. The rows can be read after that, until `until` is closed.

    `about` is an estimate of their number.
    """
    if about < MANY_ROWS:
        return in_one_round_trip(call)[0]
    ((snapshot, _),) = sql("export")
    with connection.wrap_database_errors:
        driver = until.enter_context(closing(own_connection()))
        driver.autocommit = True
        driver.execute(SQL(sql.text("join").decode()).format(snapshot), prepare=False)
        statement, params = call
        driver.execute(sql.text("declare") + statement, params, prepare=False)
        driver.execute(sql.text("materialize"), prepare=False)
    until.callback(_release, driver)
    return chain.from_iterable(iter(lambda: _fetch(driver), []))


def _fetch(driver: psycopg.Connection[Any]) -> list[Any]:
    with connection.wrap_database_errors:
        return driver.execute(
            f"FETCH {ROWS_PER_FETCH} snapshot_rows", binary=True, prepare=False
        ).fetchall()


def _release(driver: psycopg.Connection[Any]) -> None:
    """Closes the cursor, which a pooler would otherwise pass to the connection's next user."""
    with suppress(psycopg.Error):
        driver.execute("ROLLBACK AND CHAIN; CLOSE snapshot_rows; COMMIT", prepare=False)
