"""Refuses to start if a running install shares our database or our Redis, but not both."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone
from redis import RedisError

from boards.ranking import freshness
from foundation.http.problems import Problem
from foundation.stores import redis
from foundation.stores.redis import survey
from scoring.indexing import health, sole_redis

LOOK_EVERY_SECONDS = 0.1


def check_sole_redis(**_: Any) -> list[CheckMessage]:
    """Other checks report a store that is down or misconfigured, and a missing table."""
    with suppress(DatabaseError, InterfaceError, RedisError, survey.BadSetting):
        if connection.vendor == "postgresql" and (setting := _setting_that_differs()):
            return [
                Error(
                    f"Another FlowRank is running on this database, with a different Redis than "
                    f"{setting} names here. Each would miss the scores that the other shows.",
                    f"To add processes, give them the same {setting}. To move to this Redis, "
                    "stop the other processes first. For a separate install, use another database.",
                    id="redis.second_install",
                )
            ]
    return []


def check_sole_database(**_: Any) -> list[CheckMessage]:
    with suppress(DatabaseError, InterfaceError, RedisError, ValueError):
        if connection.vendor == "postgresql" and _is_swept_for_another_database():
            return [
                Error(
                    "Another FlowRank is running on this Redis, with a different database. Each "
                    "would take the other's wake-ups, and its word that the boards are fresh.",
                    "Stop it, or give REDIS_URL another server or number, as in redis://HOST/1.",
                    id="redis.shared",
                )
            ]
    return []


def refuse() -> None:
    """Keeps a command on a restored database, as in a drill, out of a live install's Redis."""
    for error in check_sole_redis() or check_sole_database():
        raise Problem("state_conflict", f"{error.msg} {error.hint}")


def _is_swept_for_another_database() -> bool:
    """Workers renew their database's row before each sweep.

    So if Redis shows two new sweeps while this database's row has lapsed, they are another's.
    A row that has not lapsed proves nothing until it is renewed, since a fresh backup holds one.
    """
    sweeps: set[datetime] = set()
    first = sole_redis.in_use()
    while not (used := sole_redis.in_use()) or (first and used.renewed_at == first.renewed_at):
        # The first sweep may predate this check.
        if len(sweeps) > 2 and (used is None or used.has_lapsed):
            return True
        (published,) = redis.common.send([(b"GET", freshness.KEY)])
        if published is None:
            break
        sweeps.add(swept_at := freshness.decode(published).swept_at)
        if abs(timezone.now() - swept_at) > freshness.STALE_AFTER:
            break
        time.sleep(LOOK_EVERY_SECONDS)
    return False


def _setting_that_differs() -> str | None:
    """The recorded Redis may be a stopped install's, so wait until its row is renewed or lapses."""
    first = sole_redis.in_use()
    while first and (used := sole_redis.in_use()) and not used.has_lapsed:
        (info,) = survey.primaries("REDIS_URL", settings.REDIS_URL).values()
        if used.name != sole_redis.name_of(info, settings.REDIS_URL):
            setting = "REDIS_URL"
        elif not settings.REGION and health.are_indexes_elsewhere():
            setting = "INDEX_REDIS_URL"
        else:
            break
        if used.renewed_at != first.renewed_at and used.name == first.name:
            return setting
        first = used
        time.sleep(LOOK_EVERY_SECONDS)
    return None
