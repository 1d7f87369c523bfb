"""Checks of a pooler in front of PostgreSQL, and of DIRECT_DATABASE_URL, which bypasses it."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import psycopg
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.db import connection
from psycopg.pq import ExecStatus

from foundation.stores import pooling
from foundation.stores.postgres import DATABASE_DOWN, driver_connection

HINT = "See docs/pgbouncer.md."
MAX_SERVERS_HELD = 3


def faults() -> Iterator[CheckMessage]:
    """Call this only after DATABASE_URL has answered."""
    if not (pooling.is_pooled(driver_connection()) or settings.DIRECT_DATABASE):
        return
    try:
        pooling.require_session()
    except pooling.WrongRoute as fault:
        yield Error(str(fault), HINT, id="postgres.direct_url")
    except DATABASE_DOWN as error:
        yield Error(
            f"DATABASE_URL answers, but DIRECT_DATABASE_URL does not: {error}",
            "Set it to PostgreSQL's own address.",
            id="postgres.direct_url",
        )
    with connection.wrap_database_errors:
        yield from _pool_faults()


def _pool_faults() -> Iterator[CheckMessage]:
    parameters = pooling.connection_parameters()
    with closing(psycopg.connect(**parameters)) as probe:
        try:
            named = probe.execute("SHOW application_name").fetchone()
        except psycopg.errors.ProtocolViolation as error:
            if "statement pooling" not in str(error):
                raise
            fault = "The pooler allows no transactions."
            yield Error(fault, "Set its pool_mode to transaction.", id="postgres.pool_mode")
            return
    if named != (pooling.direct_parameters().get("application_name"),):
        yield Warning(
            "The two URLs differ in application_name, so a frozen process can hold up a mode.",
            "Give both the same one, and turn the pooler's application_name_add_host off.",
            id="postgres.application_name",
        )
    if parameters["prepare_threshold"] is not None and _loses_prepared_statements(parameters):
        yield Error(
            "DATABASE_URL sets prepare_threshold, but the pooler loses prepared statements.",
            "Remove it, or use PgBouncer 1.21 or later with max_prepared_statements = 200.",
            id="postgres.prepared_statements",
        )


def _loses_prepared_statements(parameters: dict[str, Any]) -> bool:
    """Prepares a statement, then occupies the pool's connections so that it runs on another."""
    name = f"flowrank_{secrets.token_hex(8)}".encode()
    with ExitStack() as stack:
        probe = stack.enter_context(psycopg.connect(**parameters, autocommit=True))
        probe.pgconn.prepare(name, b"SELECT")
        for _ in range(MAX_SERVERS_HELD):
            stack.enter_context(psycopg.connect(**parameters)).execute("SELECT")
            if probe.pgconn.exec_prepared(name, None).status != ExecStatus.TUPLES_OK:
                return True
    return False
