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


def append_only(until_gone: tuple[str, str] | None = None) -> list[pgtrigger.Trigger]:
    """PostgreSQL itself refuses to change or remove rows, whoever asks.

    `until_gone` gives a column and the table it points to. A row may be deleted once what it
    points to has been, which is how a deleted mode's history is cleared away.
    """
    refusal = "RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;"
    always = pgtrigger.Update | pgtrigger.Truncate
    triggers = [
        pgtrigger.Trigger(
            name="append_only",
            when=pgtrigger.Before,
            level=pgtrigger.Statement,
            operation=always if until_gone else always | pgtrigger.Delete,
            func=refusal,
        )
    ]
    if until_gone:
        column, table = until_gone
        owned = f"EXISTS (SELECT FROM {table} WHERE id = OLD.{column})"
        triggers.append(
            pgtrigger.Trigger(
                name="kept_while_owned",
                when=pgtrigger.Before,
                operation=pgtrigger.Delete,
                func=f"IF {owned} THEN {refusal} END IF; RETURN OLD;",
            )
        )
    return triggers
