"""What keeps FlowRank right when DATABASE_URL names a pooler, such as PgBouncer.

Django's connections keep nothing from one transaction to the next, but for prepared statements
and a few settings, and those only where no pooler is. All that needs a session goes to
DIRECT_DATABASE_URL.
"""

import secrets
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

import psycopg
from django.conf import settings
from django.db import OperationalError, connection
from django.db.backends.postgresql.base import DatabaseWrapper
from psycopg.errors import InvalidParameterValue

PREPARE_AFTER_USES = 2
PROOF_CHANNEL = "flowrank_proof"
PROOF_SECONDS = 2.0

_IDENTITY = """
    SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), session_user
"""
_DETECT_DEAD_CLIENT = """
    SET client_connection_check_interval = '1s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3
"""


class WrongRoute(OperationalError):
    """The two URLs do not give what they must. The message says what to set."""


def connection_parameters() -> dict[str, Any]:
    return connection.get_connection_params() | {"cursor_factory": None}


def direct_parameters() -> dict[str, Any]:
    """Bypasses the pooler. Prepared statements are off in case DIRECT_DATABASE_URL is not set."""
    direct = DatabaseWrapper(connection.settings_dict | settings.DIRECT_DATABASE)
    return direct.get_connection_params() | {"cursor_factory": None, "prepare_threshold": None}


def direct_connection() -> psycopg.Connection[Any]:
    """Connects without the pooler, for a watchdog that must not wait for a pooled connection."""
    return psycopg.connect(**direct_parameters())


def own_connection() -> psycopg.Connection[Any]:
    """A connection apart from Django's, for work that outlasts a request or changes thread.

    It bypasses the pooler, where a caller that holds one connection could wait for ever for
    another.
    """
    session = direct_connection()
    try:
        if settings.DIRECT_DATABASE:
            _require_same_database(session)
        if not is_pooled(session):
            _detect_dead_client(session)
        session.commit()
    except BaseException:
        session.close()
        raise
    return session


def _require_same_database(session: psycopg.Connection[Any]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_IDENTITY)
        if session.execute(_IDENTITY).fetchone() != cursor.fetchone():
            raise WrongRoute(
                "DIRECT_DATABASE_URL and DATABASE_URL lead to different servers, databases or "
                "roles. Give the first the same ones that the pooler connects to."
            )


def is_pooled(session: psycopg.Connection[Any]) -> bool:
    """A pooler reports a made-up process ID at connection, which differs from the backend's."""
    return session.execute("SELECT pg_backend_pid()").fetchone() != (session.info.backend_pid,)


def set_up_unless_pooled(connection: DatabaseWrapper, **_: Any) -> None:
    """Runs for each new connection. In a pool, prepared statements of clients could clash."""
    with connection.wrap_database_errors:
        if is_pooled(connection.connection):
            return
        _detect_dead_client(connection.connection)
        # The planner overestimates a query of events, and would compile it again at every call.
        connection.connection.execute("SET jit = off", prepare=False)
    if "prepare_threshold" not in connection.settings_dict["OPTIONS"]:
        connection.connection.prepare_threshold = PREPARE_AFTER_USES


def _detect_dead_client(session: psycopg.Connection[Any]) -> None:
    """PostgreSQL would otherwise run a dead process's statement to its end, under its locks, and
    keep the sessions of a machine that has vanished for two hours.
    """
    with suppress(InvalidParameterValue):  # PostgreSQL on Windows lacks this check.
        session.execute(_DETECT_DEAD_CLIENT, prepare=False)


def require_session() -> None:
    """Raises `WrongRoute` unless a direct connection keeps its state between transactions."""
    with connection.wrap_database_errors, own_connection() as session:
        session.autocommit = True
        if not is_pooled(session):
            return
        # Only a client that keeps its server while idle can hear a notification.
        session.execute(f"LISTEN {PROOF_CHANNEL}")
        token = secrets.token_hex(8)
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_notify(%s, %s)", [PROOF_CHANNEL, token])
        if token not in (heard.payload for heard in session.notifies(timeout=PROOF_SECONDS)):
            name = "DIRECT_DATABASE_URL" if settings.DIRECT_DATABASE else "DATABASE_URL"
            raise WrongRoute(
                f"{name} leads to a pooler that keeps no session. "
                "Set DIRECT_DATABASE_URL to PostgreSQL's own address."
            )


async def prove_hearing(listener: psycopg.AsyncConnection[Any]) -> None:
    """Raises `WrongRoute` unless a notification sent through DATABASE_URL reaches it."""
    await listener.execute(f"LISTEN {PROOF_CHANNEL}")
    token = secrets.token_hex(8)
    parameters = connection_parameters()
    async with await psycopg.AsyncConnection.connect(**parameters, autocommit=True) as sender:
        await sender.execute("SELECT pg_notify(%s, %s)", [PROOF_CHANNEL, token])
    async with aclosing(listener.notifies(timeout=PROOF_SECONDS)) as notifications:
        async for heard in notifications:
            if heard.payload == token:
                return
    raise WrongRoute(
        "PostgreSQL's notifications do not arrive, so keys and modes are read again each second. "
        "Behind a pooler, set DIRECT_DATABASE_URL to the same database's own address."
    )


@contextmanager
def directly() -> Iterator[None]:
    """Makes Django's connection bypass the pooler inside the block. Use it in one thread only."""
    require_session()
    pooled = connection.settings_dict
    connection.close()
    connection.settings_dict = pooled | settings.DIRECT_DATABASE
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict = pooled
