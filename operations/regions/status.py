"""What `flowrank regions status` says."""

from collections.abc import Iterator
from datetime import UTC, datetime

from django.conf import settings
from redis import RedisError

from foundation.regions import ownership
from foundation.regions.ownership import Connection
from foundation.regions.peers import Peers
from foundation.stores import redis


def describe(connection: Connection) -> Iterator[str]:
    state = ownership.read_state(connection)
    epoch, owner, standby = state.ownership
    yield f"Region: {settings.REGION}"
    yield f"Owner: {owner}, in epoch {epoch}" if epoch else "Owner: none yet"
    yield f"Synchronous standby: {standby or 'none, so a promotion can lose acknowledged writes'}"
    yield f"PostgreSQL: {'a standby' if state.is_standby else 'a primary'}"
    if state.swept_at is not None:
        yield f"Last sweep: {(datetime.now(UTC) - state.swept_at).total_seconds():.1f} s ago"
    yield f"Index: {_index()}"
    for name, report in Peers(settings.REGION, settings.REGIONS).ask().items():
        if report is None:
            yield f"{name}: cannot be reached, or has another SECRET_KEY"
        else:
            yield f"{name}: {report.role}; says that {report.owner} owns epoch {report.epoch}"


def _index() -> str:
    try:
        info = redis.index.primaries()[0].info(b"replication")
    except RedisError as error:
        return f"not answering: {error}"
    if info["role"] == "master":
        return f"a primary; replicas: {info['connected_slaves']}"
    return f"a replica, whose link is {info['master_link_status']}"
