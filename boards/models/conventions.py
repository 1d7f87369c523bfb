"""Fields and triggers that several tables share."""

from typing import Any

import pgtrigger
from django.db import models

CATALOG_CHANNEL = "flowrank_catalog"


def reference(to: Any, **options: Any) -> Any:
    """A foreign key of a table that takes thousands of rows a second.

    It has no constraint, whose check would cost as much as the insert and lock the row it names,
    and no index but those that the table lists.
    """
    return models.ForeignKey(
        to, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+", **options
    )


def announce_changes(operation: Any = pgtrigger.Update | pgtrigger.Delete) -> pgtrigger.Trigger:
    """Tells every web process to forget what it has cached of keys, modes and seasons."""
    return pgtrigger.Trigger(
        name="announce_changes",
        when=pgtrigger.After,
        operation=operation,
        func=f"NOTIFY {CATALOG_CHANNEL}; RETURN NULL;",
    )


def append_only() -> pgtrigger.Trigger:
    """PostgreSQL itself refuses to change or remove rows, whoever asks."""
    return pgtrigger.Trigger(
        name="append_only",
        when=pgtrigger.Before,
        level=pgtrigger.Statement,
        operation=pgtrigger.Update | pgtrigger.Delete | pgtrigger.Truncate,
        func="RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;",
    )
