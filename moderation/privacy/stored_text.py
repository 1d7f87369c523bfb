"""Removes erased players' IDs and names from all the free text that a game has stored.

A game has one pass at a time, which serves all the erasures that were waiting when it began. So
however many players are erased, the cost is at most that of one worker reading the text.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F, Func, JSONField, Model, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from boards import locks
from boards.free_text import Redactor
from boards.models import AuditEntry, Revision, TextErasure
from moderation.models import Note
from scoring.consuming import aside
from scoring.models import AsideMessage, Bulk, Decision, Delivery, FinalizeRequest, Report

ROWS_PER_PART = 5_000
MESSAGES_PER_PART = 200
ERASURES_PER_PASS = 1_000
TURN_SECONDS = 0.5


class Column(NamedTuple):
    model: type[Model]
    game: str  # The look-up from a row to its game's row ID.
    field: str
    key: str | None = None  # For text inside a JSON object.

    def __str__(self) -> str:
        return ".".join(filter(None, [self.model._meta.db_table, self.field, self.key]))


# The first two columns are copied into later ones, so they must be redacted first.
COLUMNS = [
    Column(Bulk, "game_id", "reason"),
    Column(FinalizeRequest, "season__mode__game_id", "reason"),
    Column(Revision, "season__mode__game_id", "reason"),
    Column(Decision, "game_id", "reason"),
    Column(Note, "case__game_id", "text"),
    Column(Report, "case__game_id", "reason"),
    Column(AuditEntry, "game_id", "reason"),
    Column(AuditEntry, "game_id", "details", "file"),
    Column(Delivery, "webhook__game_id", "data", "reason"),
    Column(AsideMessage, "game_id", "content"),
]
_NAMES = [str(column) for column in COLUMNS]


class _StillBeingCopied(Exception):
    """A worker is writing final results with a reason that it has already read."""


def take_turn(game_id: int) -> None:
    """Continues the game's pass for about `TURN_SECONDS`, and saves its position."""
    with locks.try_job(locks.Job.ERASE_TEXT, game_id) as locked:
        erasures = _current_pass(game_id) if locked else []
        if not erasures:
            return
        redactor = Redactor(game_id, erasures)
        in_pass = TextErasure.objects.filter(pk__in=[each.pk for each in erasures])
        name, after = erasures[0].column, erasures[0].after
        # A release with other columns may have begun the pass.
        place, after = (_NAMES.index(name), after) if name in _NAMES else (0, 0)
        ends = time.monotonic() + TURN_SECONDS
        while place < len(COLUMNS):
            try:
                last = _redact_part(COLUMNS[place], game_id, after, redactor)
            except _StillBeingCopied:
                return
            place, after = (place + 1, 0) if last is None else (place, last)
            if place < len(COLUMNS) and time.monotonic() > ends:
                in_pass.update(column=_NAMES[place], after=after)
                return
        in_pass.update(is_searched=True)


def _current_pass(game_id: int) -> list[TextErasure]:
    owed = TextErasure.objects.filter(game_id=game_id, is_searched=False)
    if begun := list(owed.exclude(column=None)):
        return begun
    waiting = list(owed.order_by("pk")[:ERASURES_PER_PASS])
    # A writer who began before these erasures may be about to commit one of their names.
    return waiting if waiting and locks.try_outlast_text_writers(game_id, TURN_SECONDS) else []


@transaction.atomic
def _redact_part(column: Column, game_id: int, after: int, redactor: Redactor) -> int | None:
    """Redacts the next rows. Returns the last row ID, or None at the end of the column."""
    is_aside = column.model is AsideMessage
    of_game = {column.game: game_id}
    rows: QuerySet[Any] = column.model._default_manager.filter(pk__gt=after).order_by("pk")
    # Counting only the game's rows would be unbounded in a table that has no index by game.
    counted = rows.filter(**of_game) if column.game == "game_id" else rows
    size = MESSAGES_PER_PART if is_aside else ROWS_PER_PART
    last: int | None = counted.values_list("pk", flat=True)[size - 1 : size].first()
    part = rows.filter(**of_game) if last is None else rows.filter(pk__lte=last, **of_game)
    if is_aside:
        aside.redact(part, redactor)
    else:
        _redact_rows(column, part, redactor)
    return last


def _redact_rows(column: Column, part: QuerySet[Any], redactor: Redactor) -> None:
    text = KT(f"{column.field}__{column.key}") if column.key else F(column.field)
    as_text = Cast(text, TextField())
    by_text = defaultdict(list)  # A bulk decision's reason is on thousands of rows.
    likely = part.annotate(written=as_text).filter(written__regex=redactor.filter)
    for pk, old in likely.values_list("pk", "written"):
        by_text[old].append(pk)
    for old, pks in by_text.items():
        new = redactor.redact_data(old) if column.key == "file" else redactor.redact(old)
        if new == old:
            continue
        if column.model is FinalizeRequest and not all(
            locks.keep_job_out(locks.Job.FINALIZE, season_id) for season_id in pks
        ):
            raise _StillBeingCopied
        # Erasing another player may have removed the text meanwhile.
        unchanged = column.model._default_manager.alias(written=as_text).filter(written=old)
        unchanged.filter(pk__in=pks).update(**{column.field: _holding(column, new)})


def _holding(column: Column, text: str) -> Any:
    if column.key is None:
        return text
    changed = Value({column.key: text}, JSONField())
    return Func(F(column.field), changed, arg_joiner=" || ", function="", output_field=JSONField())
