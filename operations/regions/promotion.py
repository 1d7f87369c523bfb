"""Moving ownership, and going on without a standby. Each can be run again if it is interrupted."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict
from redis import RedisError, ResponseError

from foundation.http.problems import Problem
from foundation.regions import ownership
from foundation.regions.ownership import Connection, DatabaseState, Ownership
from foundation.regions.peers import Peers, Report
from foundation.stores import redis
from foundation.stores.postgres import Statements
from foundation.stores.redis import runs

sql = Statements(__file__)

RELOAD_SECONDS = 10
_TO_ACCEPT = "To promote it anyway, and lose what it lacks, add --accept-loss."


def promote(connection: Connection, *, accept_loss: bool) -> Iterator[str]:
    region, state, reports = settings.REGION, ownership.read_state(connection), _reports()
    newest = max([state.ownership, *(each.ownership for each in reports)])
    if _owns(state, newest):
        yield f"{region} already owns epoch {newest.epoch}."
        yield from _detach_index()
        return
    with _privileged():
        if doubt := _why_it_may_lack_writes(connection, state, reports):
            if not accept_loss:
                raise Problem("state_conflict", f"{doubt} {_TO_ACCEPT}")
            yield f"{doubt} The loss is accepted."
        if state.is_standby and not connection.execute(sql.text("may_promote")).fetchall()[0][0]:
            raise psycopg.errors.InsufficientPrivilege("permission denied for pg_promote")
        _clear_standby_names(connection)
        # Detach the index first, so that the old owner's later writes cannot reach it.
        yield from _detach_index()
        if state.is_standby and not connection.execute(sql.text("promote")).fetchall()[0][0]:
            raise Problem("unavailable", "PostgreSQL is still replaying its log. Run this again.")
        # What had been received but not yet replayed may have held a release, or a later epoch.
        state = ownership.read_state(connection)
        if not accept_loss and (doubt := _why_it_may_lack_writes(connection, state, reports)):
            raise Problem("state_conflict", f"{doubt} It no longer follows. {_TO_ACCEPT}")
    epoch = max(newest.epoch, state.ownership.epoch) + 1
    ownership.record(connection, Ownership(epoch, region))
    yield f"{region} owns epoch {epoch}. It has no standby: rebuild the other regions from it."


def release(connection: Connection) -> Iterator[str]:
    """Lets the owner acknowledge writes that its standby does not have."""
    state = ownership.read_state(connection)
    newest = max([state.ownership, *(each.ownership for each in _reports())])
    if not _owns(state, newest):
        detail = f"Epoch {newest.epoch} belongs to {newest.owner or 'no region'}, on its primary."
        raise Problem("state_conflict", f"{detail} Only the owner can release its standby.")
    with _privileged():
        _clear_standby_names(connection)
    ownership.name_standby(connection, newest.epoch, "")
    yield f"{settings.REGION} now acknowledges writes alone."
    if standby := state.ownership.standby:
        yield f"Do not promote {standby} until it has caught up: if cut off, it has not heard this."


def _owns(state: DatabaseState, newest: Ownership) -> bool:
    is_ours = state.ownership.owner == settings.REGION
    return is_ours and not state.is_standby and not newest.supersedes(state.ownership)


def _reports() -> list[Report]:
    return list(filter(None, Peers(settings.REGION, settings.REGIONS).ask().values()))


def _why_it_may_lack_writes(
    connection: Connection, state: DatabaseState, reports: list[Report]
) -> str | None:
    region, stored = settings.REGION, state.ownership
    for report in reports:
        if report.ownership.supersedes(stored):
            return f"{report.owner} owns epoch {report.epoch}, which this database has not seen."
    # The owner may have released its standby since the link was cut.
    owners = [each for each in reports if each.role == "owner" and each.epoch == stored.epoch]
    if any(each.standby != region for each in (stored, *(each.ownership for each in owners))):
        return (
            f"{region} is not the synchronous standby of {stored.owner or 'any region'}, "
            "so it may lack acknowledged writes."
        )
    ((conninfo, cluster_name),) = connection.execute(sql.text("names")).fetchall()
    name = str(conninfo_to_dict(conninfo).get("application_name") or cluster_name)
    if name.lower() != region:
        return (
            f"This database follows under the name {name or 'walreceiver'}, not {region}, "
            "so it is not the one that the owner waits for."
        )
    return None


def _clear_standby_names(connection: Connection) -> None:
    """Clears `synchronous_standby_names`, which a standby has often copied from the owner."""
    if not ownership.read_state(connection).standby_names:
        return
    connection.execute("ALTER SYSTEM SET synchronous_standby_names = ''")
    connection.execute("SELECT pg_reload_conf()")
    deadline = time.monotonic() + RELOAD_SECONDS
    while ownership.read_state(connection).standby_names:
        if time.monotonic() > deadline:
            detail = "Remove synchronous_standby_names from PostgreSQL's command line."
            raise Problem("state_conflict", detail)
        time.sleep(0.05)


def _detach_index() -> Iterator[str]:
    """Redis holds nothing that cannot be rebuilt, so its failure does not stop a promotion."""
    try:
        (node,) = redis.index.primaries()
        if node.info(b"replication")["role"] == "master":
            return
        node.send([(b"REPLICAOF", b"NO", b"ONE")])
    except RedisError as error:
        yield (
            f"The Redis of INDEX_REDIS_URL may still be a replica: {error}\n"
            "No board is updated until it is a primary. Run this again, or promote it yourself."
        )
        return
    yield "The Redis of INDEX_REDIS_URL is now a primary."
    try:
        node.send([(b"CONFIG", b"REWRITE")])
    except ResponseError:
        yield "Remove `replicaof` from its configuration, or a restart will undo that."
    time.sleep(2 * runs.KEPT_SECONDS)  # Wait until web processes have seen the new run ID.


@contextmanager
def _privileged() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.InsufficientPrivilege as error:
        detail = f"PostgreSQL refused: {error}\nRun this as a PostgreSQL superuser."
        raise Problem("forbidden", detail) from None
