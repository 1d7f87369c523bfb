"""Many decisions at once: on chosen cases, or on all that one producer or key sent in a span.

This asks for them and counts them; `bulk_parts` carries them out.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from msgspec import Meta

from boards import audit, free_text, names
from boards.models import ApiKey, Mode
from leaderboard_site.http.problems import Problem, invalid
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import Statements
from moderation.cases.desk import find_case
from moderation.decisions.asking import RowId, keyed_hash
from moderation.decisions.log import Ruling
from moderation.models import Action, Bulk, Case

sql = Statements(__file__)


class Selection(Shape, omit_defaults=True):
    """`caseIds`, or else a `producerId` or `keyId` with times of receipt, and perhaps `modeId`."""

    case_ids: Annotated[list[RowId], Meta(max_length=1000)] = []
    producer_id: names.OpaqueId | None = None
    key_id: str | None = None
    mode_id: str | None = None
    since: names.Time | None = None
    until: names.Time | None = None


class BulkRequest(Selection, kw_only=True):
    """On cases, `approve` and `invalidate` decide their held events, and `ban` is for good."""

    action: Literal["approve", "invalidate", "retry", "dismiss", "ban"]
    reason: str


class BulkAnswer(Shape):
    bulk_id: int
    action: str
    actor: str
    reason: str
    selection: Selection
    undoes: int | None
    total: int
    done: int
    decided: int
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, bulk: Bulk) -> "BulkAnswer":
        selection = msgspec.convert(bulk.selection, Selection)
        counts = (bulk.total, bulk.done, bulk.decided)
        return cls(
            bulk.id,
            bulk.action,
            bulk.actor,
            bulk.reason,
            selection,
            bulk.undoes_id,
            *counts,
            bulk.created_at,
            bulk.finished_at,
        )


def count(game_id: int, asked: BulkRequest, now: datetime) -> int:
    """How many cases or events it would go through."""
    selection = _checked(game_id, asked, now)
    if selection.case_ids:
        return len(selection.case_ids)
    sender = sent_by(game_id, selection)
    return sum(sql("count", mode=each, **sender)[0][0] for each in modes_of(game_id, selection))


@transaction.atomic
def start(ruling: Ruling, asked: BulkRequest, idempotency_key: str | None = None) -> Bulk:
    reason = free_text.checked(ruling.game_id, asked.reason, required=True)
    selection = msgspec.to_builtins(_checked(ruling.game_id, asked, ruling.now))
    fields = {
        "action": asked.action,
        "selection": selection,
        "total": count(ruling.game_id, asked, ruling.now),
    }
    if idempotency_key is None:
        return _create(ruling, reason, fields)
    key_hash = keyed_hash(ruling, idempotency_key.encode())
    bulk = _create(ruling, reason, fields, idempotency_hash=key_hash)
    as_then = _checked(ruling.game_id, asked, bulk.created_at)
    first = (bulk.action, bulk.reason, msgspec.convert(bulk.selection, Selection))
    if first != (asked.action, reason, as_then):
        raise Problem("state_conflict", "This Idempotency-Key was used for another bulk decision.")
    return bulk


@transaction.atomic
def start_undo(ruling: Ruling, bulk_id: int) -> Bulk:
    """Undoes each of its decisions that nothing has overtaken."""
    reason = free_text.checked(ruling.game_id, ruling.reason, required=True)
    bulk = find_bulk(ruling.game_id, bulk_id)
    if bulk.undoes_id or not bulk.finished_at:
        state = (
            "is an undo. Take the decisions again"
            if bulk.undoes_id
            else "has not finished. Wait for it"
        )
        raise Problem("state_conflict", f"Bulk decision {bulk_id} {state}.")
    fields = {"action": Action.UNDO.value, "selection": {}, "total": bulk.decided}
    return _create(ruling, reason, fields, undoes=bulk)


def find_bulk(game_id: int, bulk_id: int) -> Bulk:
    bulk = Bulk.objects.filter(game_id=game_id, id=bulk_id).first()
    if bulk is None:
        raise Problem("not_found", f"The game has no bulk decision {bulk_id}.")
    return bulk


def _create(ruling: Ruling, reason: str, fields: dict[str, Any], **once: Any) -> Bulk:
    fields |= {
        "game_id": ruling.game_id,
        "actor": ruling.actor,
        "reason": reason,
        "created_at": ruling.now,
    }
    bulk, created = (
        Bulk.objects.get_or_create(**once, defaults=fields)
        if once
        else (Bulk.objects.create(**fields), True)
    )
    if created:
        details = {"selection": bulk.selection, "total": bulk.total}
        audit.record(
            ruling.actor,
            ruling.game_id,
            f"bulk.{bulk.action}",
            str(bulk),
            reason=reason,
            player=None,
            **details,
        )
    return bulk


def _checked(game_id: int, asked: BulkRequest, now: datetime) -> Selection:
    senders = [each for each in (asked.producer_id, asked.key_id) if each is not None]
    if asked.case_ids:
        if senders or asked.mode_id or asked.since or asked.until:
            raise invalid("caseIds", "goes with no other way of selecting")
        found = Case.objects.filter(game_id=game_id, id__in=asked.case_ids).values_list(
            "id", flat=True
        )
        for missing in set(asked.case_ids) - set(found):
            find_case(game_id, missing)
        return Selection(case_ids=sorted(found))
    if len(senders) != 1:
        raise invalid("producerId", "or keyId or caseIds is required, and only one of them")
    if asked.action not in (Action.APPROVE, Action.INVALIDATE):
        raise invalid("action", "must be approve or invalidate for what a producer or key sent")
    if asked.since is None or asked.until is None or asked.until <= asked.since:
        raise invalid("until", "and since are required, with since the earlier")
    mode = None if asked.mode_id is None else names.slug("modeId", asked.mode_id)
    if mode and not Mode.objects.filter(game_id=game_id, slug=mode).exists():
        raise Problem("unknown_mode", f"The game has no mode {mode}.", field="modeId")
    producer = asked.producer_id
    return Selection(
        producer_id=None if producer is None else names.opaque_id("producerId", producer),
        key_id=None if asked.key_id is None else names.slug("keyId", asked.key_id),
        mode_id=mode,
        since=names.time("since", asked.since),
        # What was counted is all that is decided.
        until=min(names.time("until", asked.until), now),
    )


def modes_of(game_id: int, selection: Selection) -> "QuerySet[Mode, int]":
    modes = Mode.objects.filter(game_id=game_id).order_by("id")
    chosen = modes.filter(slug=selection.mode_id) if selection.mode_id else modes
    return chosen.values_list("id", flat=True)


def sent_by(game_id: int, selection: Selection) -> dict[str, Any]:
    key = None
    if selection.key_id is not None:
        key = ApiKey.objects.filter(game_id=game_id, prefix=selection.key_id).first()
        if key is None:
            raise Problem("not_found", f"The game has no key {selection.key_id}.", field="keyId")
    return {
        "producer": selection.producer_id,
        "key": key and key.id,
        "since": selection.since,
        "until": selection.until,
    }
