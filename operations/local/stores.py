"""PostgreSQL and Redis for a local install or a test run. Needs no Django settings."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import redis

from foundation.stores.redis import survey
from operations.local import postgres, redis_server
from operations.local.data_dir import DataDir
from operations.local.errors import StartError
from operations.local.supervisor import Supervisor, supervising

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stores:
    database_url: str
    redis_url: str


@contextmanager
def private_stores(data_dir: Path) -> Iterator[Stores]:
    """Runs both under the directory, which is set up if new, until the block ends."""
    with (
        supervising(DataDir.create(data_dir), logger.warning) as supervisor,
        running(supervisor) as stores,
    ):
        yield stores


@contextmanager
def running(
    supervisor: Supervisor, own_database_url: str = "", own_redis_url: str = ""
) -> Iterator[Stores]:
    """Tries each server that the user brought, and starts a private one in place of the rest."""
    if own_database_url:
        _check_database(own_database_url)
    if own_redis_url:
        check_redis("REDIS_URL", own_redis_url)
        redis_server.remove_snapshots(supervisor.data)  # No erasure would ever reach them.
    with ExitStack() as stack:
        yield Stores(
            redis_url=own_redis_url or redis_server.start(supervisor),
            database_url=own_database_url or stack.enter_context(postgres.running(supervisor)),
        )


def _check_database(url: str) -> None:
    advice = "Correct DATABASE_URL, or set it to nothing to get a private PostgreSQL."
    if not url.startswith(("postgres://", "postgresql://")):
        raise StartError(f"DATABASE_URL does not start with postgresql://. {advice}")
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.ProgrammingError:
        # The driver's message would quote the URL, password and all.
        raise StartError(f"DATABASE_URL is not a valid PostgreSQL URL. {advice}") from None
    except psycopg.OperationalError as error:
        raise StartError(f"Cannot connect to DATABASE_URL: {error}\n{advice}") from None


def check_redis(setting: str, url: str) -> None:
    otherwise = "get a private Redis" if setting == "REDIS_URL" else "use REDIS_URL"
    advice = f"Correct {setting}, or set it to nothing to {otherwise}."
    try:
        survey.primaries(setting, url)
    except survey.BadSetting as bad:
        raise StartError(str(bad)) from None
    except redis.RedisError as error:
        raise StartError(f"Cannot connect to {setting}: {error}\n{advice}") from None
