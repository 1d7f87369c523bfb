"""The install's PostgreSQL, for what the API does not tell: recorded states and owed work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import psycopg

from benchmarks.errors import BenchmarkError
from benchmarks.loopback import require_loopback
from benchmarks.stack import Stack


class Database:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._connection = connection

    async def row(self, statement: str, *params: object) -> Any:
        try:
            return await (await self._connection.execute(statement, params)).fetchone()
        except psycopg.Error as error:
            raise BenchmarkError(f"PostgreSQL failed: {error}") from None

    async def run(self, script: str) -> None:
        """Its statements make one transaction."""
        try:
            await self._connection.execute(script)
        except psycopg.Error as error:
            raise BenchmarkError(f"PostgreSQL failed: {error}") from None


@asynccontextmanager
async def connected(stack: Stack) -> AsyncIterator[Database]:
    url = stack.setting("DATABASE_URL")
    host = require_loopback(urlsplit(url).hostname or "")
    opening = psycopg.AsyncConnection.connect(url, host=host, autocommit=True, connect_timeout=10)
    async with await opening as connection:
        yield Database(connection)
