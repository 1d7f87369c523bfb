"""SQL for the hot paths, and the threads on which async code reaches the database."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psycopg
from django.db import InterfaceError, OperationalError, connection

Result = TypeVar("Result")
Call = tuple[bytes, dict[str, object]]

DATABASE_DOWN = (OperationalError, InterfaceError)
CALL_TIMEOUT_SECONDS = 10


class Statements:
    """The statements of the `.sql` file beside a module, each under a `-- name: …` line.

    They run on Django's connection and inside its transactions, but prepared and with binary
    results, which Django's own cursor does not offer. `{{name}}` includes another of them.
    """

    def __init__(self, module_file: str) -> None:
        text = Path(module_file).with_suffix(".sql").read_text(encoding="utf-8")
        _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
        named = dict(zip(parts[::2], parts[1::2], strict=True))
        self._sql = {
            name: re.sub(r"\{\{(\w+)\}\}", lambda found: named[found[1]], body).encode()
            for name, body in named.items()
        }

    def text(self, name: str) -> bytes:
        return self._sql[name]

    def call(self, name: str, /, **params: object) -> Call:
        return self._sql[name], params

    def by_index(self, name: str, /, **params: object) -> list[Any]:
        """For a small board's rows. Where one board fills a table, the planner would scan it."""
        no_scans: Call = (b"SELECT set_config('enable_seqscan', 'off', true)", {})
        return in_one_round_trip(no_scans, self.call(name, **params))[1]

    def __call__(self, name: str, /, **params: object) -> list[Any]:
        cursor = psycopg.Cursor(driver_connection())
        with connection.wrap_database_errors:
            cursor.execute(self._sql[name], params, binary=True)
            return [] if cursor.rownumber is None else cursor.fetchall()


def in_one_round_trip(*calls: Call) -> list[list[Any]]:
    """Run statements as one transaction, or within the present one, and give the rows of each.

    Each still takes a snapshot of its own, after the one before has finished.
    """
    driver = driver_connection()
    with connection.wrap_database_errors:
        with driver.pipeline():
            cursors = [psycopg.Cursor(driver).execute(*call, binary=True) for call in calls]
        return [cursor.fetchall() for cursor in cursors]


def is_outage(error: Exception) -> bool:
    """Whether PostgreSQL could not be reached, as against one statement failing or timing out."""
    state = getattr(error.__cause__, "sqlstate", None)
    return isinstance(error, DATABASE_DOWN) and (
        not state or state.startswith(("08", "57P", "25P03"))
    )


def driver_connection() -> psycopg.Connection[Any]:
    connection.ensure_connection()
    driver: psycopg.Connection[Any] = connection.connection
    return driver


def connection_parameters() -> dict[str, Any]:
    """Django's, but for psycopg's own kind of cursor."""
    return connection.get_connection_params() | {"cursor_factory": None}


def own_connection() -> psycopg.Connection[Any]:
    """A connection apart from Django's, for work that outlasts a request or changes thread."""
    return psycopg.connect(**connection_parameters())


def as_json(rows: object) -> str:
    """A set of rows as one parameter: several times cheaper than psycopg's arrays."""
    return msgspec.json.encode(rows).decode()


class Threads:
    """Threads that each keep a connection open, for blocking calls that are safe to repeat."""

    def __init__(self, name: str, count: int) -> None:
        self._executor = ThreadPoolExecutor(count, thread_name_prefix=name)

    async def run(self, call: Callable[..., Result], *args: object) -> Result:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CALL_TIMEOUT_SECONDS):
                return await loop.run_in_executor(self._executor, reconnecting, call, args)
        except TimeoutError:
            raise OperationalError("PostgreSQL did not answer in time") from None


def reconnecting(call: Callable[..., Result], args: tuple[object, ...]) -> Result:
    """A kept connection is found dead only by using it, so that failure earns one more try."""
    kept = connection.connection
    try:
        return call(*args)
    except DATABASE_DOWN:
        lost = kept is not None and kept.closed
        if connection.connection is not None and connection.connection.closed:
            connection.close()
        if not lost:
            raise
    return call(*args)


# Apart, so that a slow management call cannot hold up a credential check or a read.
lookups = Threads("lookup", 2)
management = Threads("management", 4)
