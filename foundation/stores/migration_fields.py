"""The columns that most tables have, for migrations. Changing one would rewrite their history."""

from typing import Any

from django.db import models


def row_id() -> "models.Field[Any, Any]":
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


def reference(to: str, **options: Any) -> "models.Field[Any, Any]":
    """A foreign key with no constraint and no index."""
    return models.ForeignKey(
        to, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False, **options
    )


def owner(to: str, **options: Any) -> "models.Field[Any, Any]":
    """A foreign key whose row is deleted with the one that it names."""
    return models.ForeignKey(to, models.CASCADE, related_name="+", **options)
