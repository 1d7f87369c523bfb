"""Fields, indexes and triggers that several tables share."""

from collections.abc import Sequence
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


class ShortReference(models.ForeignKey):
    """A `reference` in 4 bytes, for a table that has far fewer than 2^31 rows."""

    def __init__(self, to: Any, **options: Any) -> None:
        options.update(on_delete=models.DO_NOTHING, db_constraint=False, db_index=False)
        options["related_name"] = "+"
        super().__init__(to, **options)

    def db_type(self, connection: Any) -> str:
        return "integer"


def partial_index(name: str, *fields: str, **condition: Any) -> models.Index:
    """An index of only the rows that meet the condition, which is written as for `filter`."""
    return models.Index(fields=fields, condition=models.Q(**condition), name=name)


def announce_changes(
    operation: Any = pgtrigger.Update | pgtrigger.Delete, mode_column: str | None = None
) -> pgtrigger.Trigger:
    """Makes web processes drop their cache: one mode's if `mode_column` is given, or else all."""
    subject = f"coalesce(NEW.{mode_column}, OLD.{mode_column})::text" if mode_column else "''"
    return pgtrigger.Trigger(
        name="announce_changes",
        when=pgtrigger.After,
        operation=operation,
        func=f"PERFORM pg_notify('{CATALOG_CHANNEL}', {subject}); RETURN NULL;",
    )


def append_only(
    *,
    until_gone: tuple[str, str] | None = None,
    until_published: str | None = None,
    erasable: Sequence[str] = (),
    redactable: Sequence[str] = (),
) -> list[pgtrigger.Trigger]:
    """PostgreSQL itself refuses to change or remove rows, whoever asks. It has four exceptions.

    `until_gone` gives a column and the table it points to. A row may be deleted once what it
    points to has been, which is how a deleted mode's history is cleared away.

    `until_published` is a query. A row may also be deleted while it finds nothing.

    The `erasable` columns may be set to null once the row's player has been erased.

    While a player is being erased, parts of the `redactable` columns may become `[erased]`.
    """
    refusal = "RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;"
    always: Any = pgtrigger.Truncate
    triggers = []

    def unless(allowed: str, name: str, operation: Any, row: str) -> pgtrigger.Trigger:
        func = f"IF NOT ({allowed}) THEN {refusal} END IF; RETURN {row};"
        return pgtrigger.Trigger(name=name, when=pgtrigger.Before, operation=operation, func=func)

    if until_gone:
        column, table = until_gone
        gone = f"NOT EXISTS (SELECT FROM {table} WHERE id = OLD.{column})"
        if until_published:
            gone += f" OR NOT EXISTS ({until_published})"
        triggers.append(unless(gone, "kept_while_owned", pgtrigger.Delete, "OLD"))
    else:
        always |= pgtrigger.Delete
    allowed_updates = []
    if erasable:
        nulls = ", ".join(f"'{column}', NULL" for column in erasable)
        allowed_updates.append(
            f"to_jsonb(NEW) = to_jsonb(OLD) || jsonb_build_object({nulls}) AND EXISTS "
            "(SELECT FROM boards_player WHERE id = OLD.player_id AND external_id IS NULL)"
        )
    if redactable:
        others = f"- '{{{','.join(redactable)}}}'::text[]"
        conditions = [
            f"to_jsonb(NEW) {others} = to_jsonb(OLD) {others}",
            *(f"boards_is_redaction(OLD.{each}::text, NEW.{each}::text)" for each in redactable),
            "EXISTS (SELECT FROM boards_texterasure WHERE NOT is_searched)",
        ]
        allowed_updates.append(" AND ".join(conditions))
    if allowed_updates:
        erasure = " OR ".join(allowed_updates)
        triggers.append(unless(erasure, "changed_only_by_erasure", pgtrigger.Update, "NEW"))
    else:
        always |= pgtrigger.Update
    whole = pgtrigger.Trigger(
        name="append_only",
        when=pgtrigger.Before,
        level=pgtrigger.Statement,
        operation=always,
        func=refusal,
    )
    return [whole, *triggers]
