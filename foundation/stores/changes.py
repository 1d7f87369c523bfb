"""Tracks whether a request may have changed anything, so that an error does not deny it."""

from collections.abc import Callable
from contextvars import ContextVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.postgresql.base import DatabaseWrapper


class CommitNote:
    """Records whether a request has sent a commit. Until then, an error means nothing changed."""

    __slots__ = ("may_have_committed",)

    def __init__(self) -> None:
        self.may_have_committed = False


# Set for a request that is not a GET or a HEAD.
current: ContextVar[CommitNote | None] = ContextVar("change", default=None)


def note_possible_commit() -> None:
    if change := current.get():
        change.may_have_committed = True


class GuardedConnection(DatabaseWrapper):
    """Calls `before_commit`, which may raise to have the transaction rolled back instead."""

    before_commit: Callable[[], None] | None = None

    @classmethod
    def use_on_this_thread(cls) -> None:
        connections[DEFAULT_DB_ALIAS] = cls(connections.settings[DEFAULT_DB_ALIAS])

    def commit(self) -> None:
        if self.before_commit:
            self.before_commit()
        super().commit()
