"""Audit entries as CSV that is safe to open in a spreadsheet."""

import codecs
import json
from functools import partial
from typing import Any

from django.db.models import QuerySet

from boards import csv_guard
from boards.models import AuditEntry
from boards.screen_kit.streaming import Chunks
from console.screens import audit_changes

ROWS_A_CHUNK = 2_000
HEADINGS = [
    *("auditId", "at", "gameId", "actor", "action", "target", "playerId", "reason"),
    *("details", "before", "after"),
]
_COLUMNS = ["game__slug", "actor", "action", "target", "player__external_id", "shown_reason"]


def chunks(entries: QuerySet[AuditEntry]) -> Chunks:
    """The newest first. A query for each chunk, so a slow download holds no transaction open."""
    yield codecs.BOM_UTF8 + csv_guard.lines([HEADINGS])  # Excel needs the mark to read UTF-8.
    rest = rows = entries.order_by("-id").values_list("id", "at", *_COLUMNS, "details")
    while found := list(rest[:ROWS_A_CHUNK]):
        yield csv_guard.lines(
            [str(row_id), at.isoformat(), *texts, *_json_cells(details)]
            for row_id, at, *texts, details in found
        )
        rest = rows.filter(id__lt=found[-1][0])


def _json_cells(details: dict[str, Any]) -> list[str]:
    changes = audit_changes.of(details)
    as_json = partial(json.dumps, ensure_ascii=False)
    if not changes:
        return [as_json(details), "", ""]
    old = {change.field: change.old for change in changes}
    new = {change.field: change.new for change in changes}
    return [as_json(details), as_json(old), as_json(new)]
