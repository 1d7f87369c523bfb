"""What is wrong with the install, by the codes that /readyz and /metrics share."""

from typing import Any

from cachetools.func import ttl_cache
from django.conf import settings
from django.db import OperationalError
from psycopg.errors import ConfigurationLimitExceeded, DiskFull
from redis.exceptions import OutOfMemoryError

from foundation.stores.postgres import Statements, in_one_round_trip
from foundation.stores.redis import Command, shortages
from operations.checks.postgres import has_unsafe_settings
from scoring.indexing import sole_redis

sql = Statements(__file__)

DISK_FULL, REDIS_FULL = shortages.DISK_FULL, shortages.REDIS_FULL
READ_ONLY, UNSAFE, SECOND_INSTALL = "database_read_only", "database_unsafe", "second_install"
POSTGRES_DOWN, REDIS_DOWN, WORKERS_SILENT = "postgres_down", "redis_down", "workers_silent"

DETAILS = {
    POSTGRES_DOWN: "PostgreSQL is not answering, so no score is accepted.",
    DISK_FULL: "PostgreSQL's disk is full, so scores are refused. Give it more room.",
    READ_ONLY: "The database is read-only, so no score is accepted. It may be a standby, or a "
    "managed one whose disk is full.",
    UNSAFE: "A setting of PostgreSQL could lose acknowledged scores. `flowrank check --deploy` "
    "names it.",
    REDIS_DOWN: "Redis is not answering, or takes no writes. Scores are accepted, and wait.",
    REDIS_FULL: "Redis is out of memory. Scores are accepted, and wait. Raise its maxmemory.",
    SECOND_INSTALL: "Two installs share this database, each with its own Redis, and the workers "
    "of one are standing by. Stop that one, or give both the same REDIS_URL.",
    WORKERS_SILENT: "No worker has reported lately. Start a worker and beat.",
}
# These are reported by `flowrank_problem`. The other problems have metrics of their own.
MEASURED = (DISK_FULL, READ_ONLY, UNSAFE, REDIS_FULL, SECOND_INSTALL)

REFUSAL_SHOWN_SECONDS = 10
DISK_TRIED_EVERY_SECONDS = 2

REDIS_PROBES: list[Command] = [(b"SET", b"fr:probe", b"", b"EX", 1), shortages.LOOK]


def in_postgres() -> set[str]:
    used = sole_redis.in_use()
    refused = used.refused_seconds_ago if used else None
    found = {
        DISK_FULL: _is_disk_full(),
        READ_ONLY: not settings.REGION and sql("is_read_only")[0][0],
        UNSAFE: has_unsafe_settings(),
        SECOND_INSTALL: refused is not None and refused < REFUSAL_SHOWN_SECONDS,
    }
    return {code for code, is_so in found.items() if is_so}


def in_redis(replies: list[Any]) -> set[str]:
    """Takes the replies to REDIS_PROBES, with an error in the place of each that failed."""
    written, noted = replies
    if isinstance(noted, Exception):
        return {REDIS_DOWN}
    found = {kind for kind, is_so in zip(shortages.KINDS, noted, strict=True) if is_so}
    if isinstance(written, Exception):
        found.add(REDIS_FULL if isinstance(written, OutOfMemoryError) else REDIS_DOWN)
    return found


@ttl_cache(ttl=DISK_TRIED_EVERY_SECONDS)
def _is_disk_full() -> bool:
    """Writes a temporary file. A quota or another tablespace shows only when a write fails."""
    try:
        in_one_round_trip(sql.call("little_memory"), sql.call("spill"))
    except OperationalError as error:
        if not isinstance(error.__cause__, DiskFull | ConfigurationLimitExceeded):
            raise
        return isinstance(error.__cause__, DiskFull)
    return False
