"""Locks that outlast a transaction, and that a process loses by dying or by standing still.

A thread's leases are advisory locks in one open transaction, on a connection of their own, so they
also work through a transaction pooler. That transaction has no snapshot and holds back no vacuum.
A heartbeat keeps it alive; without one, PostgreSQL ends it.

A paused process does not know that it has lost its lease. So `check` runs before each of its
statements and Redis commands, which proves that it still held the lease when it prepared them.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from django.db import OperationalError, connection

from foundation.stores.pooling import own_connection

# This is longer than a transaction may stall, so a stalled one is ended before its lease is.
LEASE_SECONDS = 7.0
HEARTBEAT_SECONDS = 1.0


class LeaseLost(OperationalError):
    """Another process may have taken the work over."""


class _LeaseSession:
    def __init__(self, session: psycopg.Connection[Any]) -> None:
        self.session = session
        self.keys: list[int] = []
        self.renewed_at = 0.0

    def send(self, statements: str) -> list[Any]:
        """Returns the last statement's rows. It sends plain text, which leaves no portal open."""
        sent_at = time.monotonic()
        try:
            cursor = self.session.execute(statements.encode(), prepare=False)
            while cursor.nextset():
                pass
            rows = cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            self.renewed_at = 0.0
            self.session.close()
            raise LeaseLost(f"This process no longer holds its job: {error}") from None
        self.renewed_at = sent_at
        return rows

    def take(self, key: int) -> bool:
        begin = f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = '{LEASE_SECONDS}s';"
        lock = f"SAVEPOINT lease; SELECT pg_try_advisory_xact_lock({key:d})"
        ((taken,),) = self.send(lock if self.keys else begin + lock)
        return bool(taken)

    def give_back(self) -> None:
        with suppress(LeaseLost):
            self.send("ROLLBACK TO lease; RELEASE lease" if self.keys else "ROLLBACK")

    def beat(self, done: threading.Event) -> None:
        with suppress(LeaseLost):
            while not done.wait(HEARTBEAT_SECONDS):
                self.send("SELECT")


class _OfThisThread(threading.local):
    kept: _LeaseSession | None = None
    holding: _LeaseSession | None = None


_own = _OfThisThread()


@contextmanager
def try_lease(key: int) -> Iterator[bool]:
    """Yields whether the lease was taken. A thread may take one that it has already."""
    holder, taken = _take(key)
    with ExitStack() as ending:
        ending.callback(holder.give_back)
        if taken:
            holder.keys.append(key)
            ending.callback(holder.keys.pop)
            if _own.holding is None:
                ending.enter_context(_kept_alive(holder))
            yield True
    if not taken:
        yield False


def is_held(key: int) -> bool:
    check()
    return _own.holding is not None and key in _own.holding.keys


def check() -> None:
    """Raises `LeaseLost` if this thread has lost what it held. Usually it sends nothing."""
    holder = _own.holding
    if holder is not None and time.monotonic() - holder.renewed_at > 1.5 * HEARTBEAT_SECONDS:
        holder.send("SELECT")


def sharer() -> Callable[[], None]:
    """Returns a function that makes a helper thread share this one's leases. It must take none."""
    return partial(setattr, _own, "holding", _own.holding)


def _take(key: int) -> tuple[_LeaseSession, bool]:
    if _own.holding is not None:
        return _own.holding, _own.holding.take(key)
    if _own.kept is not None:
        with suppress(LeaseLost):  # A kept connection is found dead only by using it.
            return _own.kept, _own.kept.take(key)
    with connection.wrap_database_errors:
        session = own_connection()
    session.autocommit = True
    _own.kept = _LeaseSession(session)
    return _own.kept, _own.kept.take(key)


@contextmanager
def _kept_alive(holder: _LeaseSession) -> Iterator[None]:
    done = threading.Event()
    heartbeat = threading.Thread(target=holder.beat, args=(done,), name="lease", daemon=True)
    heartbeat.start()
    _own.holding = holder
    try:
        with connection.execute_wrapper(_checked):
            yield
    finally:
        _own.holding = None
        done.set()
        heartbeat.join()


def _checked(execute: Callable[..., Any], *statement: Any) -> Any:
    check()
    return execute(*statement)
