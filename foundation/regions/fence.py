"""Keeps a region that may have been replaced from acknowledging, projecting or claiming freshness.

A commit may return although its wait for the standby was cancelled, or was ended by a restart. It
is then committed in this region alone, where others can read it. So whatever was read or written
is shown only after a later commit has reached the standby, which receives the log in order.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from datetime import datetime

from django.conf import settings
from django.db import InternalError, OperationalError
from psycopg.errors import ReadOnlySqlTransaction

from foundation.http.problems import Problem
from foundation.regions import role
from foundation.regions.role import RegionRole
from foundation.stores.postgres import Statements

sql = Statements(__file__)

PATIENCE_SECONDS = 4


class Unconfirmed(OperationalError):
    """The standby has not confirmed a commit, so it may exist in this region's database alone."""


def may_write() -> bool:
    """False where a write would be refused, or would wait for a standby that is away."""
    return not settings.REGION or not role.here().refusal()


def confirm() -> None:
    """Blocks until all that is committed now would outlive a promotion. Raises `Unconfirmed`."""
    if settings.REGION:
        here = role.here()
        wait([here.started], PATIENCE_SECONDS)
        _check(here.refusal())
        try:
            _check(here.confirmation().result(PATIENCE_SECONDS))
        except TimeoutError:
            raise Unconfirmed(role.NOT_CONFIRMED) from None


async def confirmed(here: RegionRole | None = None) -> None:
    """As `confirm`, for an event loop."""
    if here or settings.REGION:
        here = here or role.here()
        _check(here.refusal())
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                _check(await asyncio.wrap_future(here.confirmation()))
        except TimeoutError:
            raise Unconfirmed(role.NOT_CONFIRMED) from None


@contextmanager
def confirmed_afterwards() -> Iterator[None]:
    """Makes a command succeed only once its writes are confirmed. A follower has none."""
    if not settings.REGION:
        yield
        return
    here = role.here()
    try:
        yield
    except InternalError as error:
        if not isinstance(error.__cause__, ReadOnlySqlTransaction):
            raise
        detail = f"The region {here.region} only follows. Run this in the one that owns writes."
        raise Problem("state_conflict", detail) from error
    wait([here.started], PATIENCE_SECONDS)
    if not role.is_following():
        try:
            confirm()
        except Unconfirmed as error:
            raise Problem("unavailable", f"{error} Any change just made may be lost.") from error


def confirm_sweep(swept_at: datetime, freshness: bytes) -> None:
    """Stores a sweep's result, which reaches the standbys after everything that the sweep saw."""
    sql("note_sweep", swept_at=swept_at, freshness=freshness)
    confirm()


def _check(refusal: str) -> None:
    if refusal:
        raise Unconfirmed(refusal)
