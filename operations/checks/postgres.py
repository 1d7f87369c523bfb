"""Checks of PostgreSQL, as FlowRank's own role sees it."""

import time
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from foundation.stores.postgres import DATABASE_DOWN, Statements
from operations.checks import pooler
from operations.local.programs import OLDEST_POSTGRES
from operations.production import launch

sql = Statements(__file__)

MAX_SKEW_SECONDS = 0.5
# Several times what finalizing 50 million players takes.
LONGEST_JOB_SECONDS = 3600
# Half of the seasons or boards that a standing's 4-byte columns can name.
MANY_ROW_IDS = 2**30
# This covers the database threads, the pages that run at once, the listener and monitoring.
CONNECTIONS_PER_WEB_PROCESS = 32
# Each worker process has three connections: Django's, a lease's and a snapshot's. A `background`
# process adds four webhook senders and their hang detector. Beat has one.
CONNECTIONS_OF_WORKERS = 3 * launch.WORKERS["worker"][1] + 8 * launch.WORKERS["background"][1] + 1

# Maps each setting to its safe values (the first is advised) and the risk of any other value.
REQUIRED = {
    "fsync": (["on"], "a power cut can lose acknowledged events and corrupt the database"),
    "full_page_writes": (["on"], "a power cut can corrupt the database"),
    "synchronous_commit": (
        ["on", "local", "remote_write", "remote_apply"],
        "a crash can lose acknowledged events",
    ),
    "default_transaction_isolation": (
        ["read committed"],
        "a season's final results can miss an acknowledged event",
    ),
}
# These protect a local disk. Hosts such as Neon keep a commit safe by other means.
OF_THE_DISK = ("fsync", "full_page_writes")
OVERRIDE = " If your host makes commits durable without it, set DATABASE_STORAGE_IS_DURABLE=true."
# The fix for each pg_settings.source: a setting must be changed at the level where it was set.
FIXES = {
    "database": "Run: ALTER DATABASE {database} SET {assignment};",
    "user": "Run: ALTER ROLE {role} SET {assignment};",
    "database user": "Run: ALTER ROLE {role} IN DATABASE {database} SET {assignment};",
    "global": "Run: ALTER ROLE ALL SET {assignment};",
    "client": "Remove it from the options in DATABASE_URL, or from PGOPTIONS.",
    "session": "Remove it from the pooler's connect_query, and let no other program use the pool.",
    "command line": "Remove it from the command line that starts PostgreSQL.",
}
SERVER_FIX = "Run: ALTER SYSTEM SET {assignment}; SELECT pg_reload_conf();"


def check_server(**_: Any) -> list[CheckMessage]:
    if not _is_configured():
        hint = "Set it to postgresql://USER:PASSWORD@HOST:5432/DATABASE."
        return [Error("DATABASE_URL is missing, or is not PostgreSQL's.", hint, id="postgres.url")]
    try:
        rows, [(role, database, connections)] = sql("settings"), sql("session")
        return [
            *_unsafe_settings(rows, role, database),
            *_short_timeouts(rows, role, database),
            *_server_faults({name: value for name, value, _source in rows}),
            *(() if settings.DIRECT_DATABASE else _too_few_connections(connections)),
            *pooler.faults(),
            *_clock_skew(),
            *_short_references(),
        ]
    except DATABASE_DOWN as error:
        connection.close()
        hint = "If it should be up, correct DATABASE_URL. Then run `flowrank check --deploy`."
        return [
            Warning(f"PostgreSQL could not be checked: {error}", hint, id="postgres.unreachable")
        ]


def check_migrations(**_: Any) -> list[CheckMessage]:
    if not _is_configured():
        return []
    try:
        executor = MigrationExecutor(connection)
    except DATABASE_DOWN:
        return []  # `check_server` reports the outage.
    if owed := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        fault = f"The database lacks {len(owed)} of this version's migrations."
        return [Error(fault, "Run `flowrank migrate`.", id="postgres.migrations")]
    return []


def has_unsafe_settings() -> bool:
    """Checks again at run time: PostgreSQL may have been down at start-up, or changed since."""
    return any(_unsafe_settings(sql("settings"), role="", database=""))


def _is_configured() -> bool:
    return bool(settings.DATABASE_URL) and connection.vendor == "postgresql"


def _unsafe_settings(rows: list[Any], role: str, database: str) -> Iterator[CheckMessage]:
    for name, value, source in rows:
        safe, risk = REQUIRED.get(name, ([value], ""))
        if value not in safe and not (name in OF_THE_DISK and settings.DATABASE_STORAGE_IS_DURABLE):
            fix = FIXES.get(source, SERVER_FIX) + (OVERRIDE if name in OF_THE_DISK else "")
            yield Error(
                f"PostgreSQL's {name} is {value}, so {risk}.",
                fix.format(role=role, database=database, assignment=f"{name} = '{safe[0]}'"),
                id=f"postgres.{name}",
            )


def _short_timeouts(rows: list[Any], role: str, database: str) -> Iterator[CheckMessage]:
    for name, value, source in rows:
        if name.endswith("_timeout") and 0 < int(value) < LONGEST_JOB_SECONDS * 1000:
            fix = FIXES["client" if source == "client" else "database user"]
            yield Warning(
                f"PostgreSQL's {name} is {int(value) / 1000:g} s, so a board that takes longer "
                "to finalize or export never will be.",
                fix.format(role=role, database=database, assignment=f"{name} = 0"),
                id=f"postgres.{name}",
            )


def _server_faults(values: dict[str, str]) -> Iterator[CheckMessage]:
    if (major := int(values["server_version_num"]) // 10_000) < OLDEST_POSTGRES:
        yield Error(
            f"PostgreSQL {major} cannot run FlowRank's statements.",
            f"Use PostgreSQL {OLDEST_POSTGRES} or later.",
            id="postgres.version",
        )
    if (encoding := values["server_encoding"]) != "UTF8":
        yield Error(
            f"The database's encoding is {encoding}, which does not hold every name and ID.",
            "Use one made with: CREATE DATABASE flowrank ENCODING 'UTF8' TEMPLATE template0;",
            id="postgres.encoding",
        )
    if values["transaction_read_only"] == "on":
        yield Warning(
            "The database is read-only, so no score will be accepted.",
            "Point DATABASE_URL at the primary, with default_transaction_read_only off.",
            id="postgres.read_only",
        )


def _too_few_connections(allowed: int) -> Iterator[CheckMessage]:
    needed = launch.default_web_processes() * CONNECTIONS_PER_WEB_PROCESS + CONNECTIONS_OF_WORKERS
    if allowed < needed:
        yield Warning(
            f"PostgreSQL allows {allowed} connections, and one of each process may need {needed}.",
            "Raise max_connections, or the CONNECTION LIMIT of the role or the database.",
            id="postgres.connections",
        )


def _short_references() -> Iterator[CheckMessage]:
    for (kind,) in sql("short_references", many=MANY_ROW_IDS):
        yield Warning(
            f"Over half of the row IDs by which a standing can name its {kind} have been used.",
            "With FlowRank stopped, run: "
            f"ALTER TABLE boards_standing ALTER {kind}_id TYPE bigint; ANALYZE boards_standing;",
            id=f"postgres.{kind}_ids",
        )


def _clock_skew() -> Iterator[CheckMessage]:
    """Counts only how far PostgreSQL's time lies outside the round trip, which may be slow."""
    before = time.time()
    [(theirs,)] = sql("clock")
    if (skew := max(before - theirs, theirs - time.time())) > MAX_SKEW_SECONDS:
        yield Warning(
            f"This clock and PostgreSQL's are {skew:.1f} s apart, so `stale` will be wrong.",
            "Keep both machines in step with NTP.",
            id="postgres.clock",
        )
