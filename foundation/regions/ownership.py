"""Reads and writes this database's record of which region owns writes."""

import re
from datetime import datetime
from typing import Any, NamedTuple

import psycopg

from foundation.stores.postgres import Statements

sql = Statements(__file__)

Connection = psycopg.Connection[Any]

_COUNTED = re.compile(r"\s*(?:first|any)?\s*([0-9]+)\s*\((.*)\)\s*", re.DOTALL)


class Ownership(NamedTuple):
    epoch: int = 0
    owner: str = ""
    standby: str = ""

    def supersedes(self, other: "Ownership") -> bool:
        """The owner's name breaks a tie, since two regions may be promoted to the same epoch."""
        return self[:2] > other[:2]


class DatabaseState(NamedTuple):
    ownership: Ownership
    is_standby: bool
    standby_names: str
    swept_at: datetime | None
    # Only on a standby.
    freshness: bytes | None


def read_state(connection: Connection) -> DatabaseState:
    ((epoch, owner, standby, *rest),) = connection.execute(sql.text("read_state")).fetchall()
    return DatabaseState(Ownership(epoch, owner, standby), *rest)


def record(connection: Connection, ownership: Ownership) -> None:
    """Does not wait for a standby, which a deposed owner no longer has."""
    connection.execute(sql.text("record"), ownership._asdict())


def name_standby(connection: Connection, epoch: int, standby: str) -> None:
    connection.execute(sql.text("name_standby"), {"epoch": epoch, "standby": standby})


def awaited_standbys(standby_names: str) -> list[str]:
    """Returns the standbys that every commit waits for. A list such as `ANY 1 (a, b)` has none."""
    count, listed = 1, standby_names.lower()
    if found := _COUNTED.fullmatch(listed):
        count, listed = int(found[1]), found[2]
    names = [name.strip().strip('"') for name in listed.split(",")]
    return names if len(names) == count and all(names) and "*" not in names else []


def commit_a_marker(connection: Connection) -> str | None:
    """Commits a marker after all earlier commits, and returns `synchronous_standby_names`.

    Returns None if the wait for the standby was cancelled, which PostgreSQL only warns of.
    """
    severities: list[str | None] = []

    def note(notice: psycopg.errors.Diagnostic) -> None:
        severities.append(notice.severity_nonlocalized)

    connection.add_notice_handler(note)
    try:
        ((standby_names, *_),) = connection.execute(sql.text("marker")).fetchall()
    finally:
        connection.remove_notice_handler(note)
    return None if "WARNING" in severities else str(standby_names)
