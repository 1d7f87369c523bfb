"""Many decisions at once: on chosen cases, or on all that one producer or key sent in a span.

A worker takes them a part at a time, each part in a transaction of its own, so that live scores
pass in between and a killed worker loses nothing.
"""

import contextlib
from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from django.db import transaction
from msgspec import Meta

from boards import audit, names
from boards.models import ApiKey, Game, Mode
from leaderboard_site.http.problems import Problem, invalid
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import Statements
from moderation.cases import opening
from moderation.cases.desk import find_case
from moderation.decisions import decide
from moderation.decisions import events as on_events
from moderation.decisions.decide import DecisionRequest, RowId
from moderation.decisions.log import Ruling
from moderation.models import Action, Bulk, Case, Decision
from scoring.corrections import Correction
from scoring.events import load_rows
from scoring.webhooks import messages

sql = Statements(__file__)

EVENTS_PER_PART = 1_000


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

    action: Literal["approve", "invalidate", "dismiss", "ban"]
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
    return sum(
        sql("count", mode=mode_id, **_sent_by(game_id, selection))[0][0]
        for mode_id in _modes(game_id, selection)
    )


@transaction.atomic
def start(ruling: Ruling, asked: BulkRequest, idempotency_key: str | None = None) -> Bulk:
    reason = names.reason(asked.reason, required=True)
    selection = msgspec.to_builtins(_checked(ruling.game_id, asked, ruling.now))
    fields = {
        "action": asked.action,
        "selection": selection,
        "total": count(ruling.game_id, asked, ruling.now),
    }
    if idempotency_key is None:
        return _create(ruling, reason, fields)
    key_hash = decide.keyed_hash(ruling, idempotency_key.encode() + msgspec.json.encode(asked))
    return _create(ruling, reason, fields, idempotency_hash=key_hash)


@transaction.atomic
def start_undo(ruling: Ruling, bulk_id: int) -> Bulk:
    """Undoes each of its decisions that nothing has overtaken."""
    reason = names.reason(ruling.reason, required=True)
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
    return Selection(
        producer_id=None
        if asked.producer_id is None
        else names.opaque_id("producerId", asked.producer_id),
        key_id=None if asked.key_id is None else names.slug("keyId", asked.key_id),
        mode_id=None if asked.mode_id is None else names.slug("modeId", asked.mode_id),
        since=names.time("since", asked.since),
        until=min(
            names.time("until", asked.until), now
        ),  # What was counted is all that is decided.
    )


def _modes(game_id: int, selection: Selection) -> list[int]:
    modes = Mode.objects.filter(game_id=game_id).order_by("id")
    chosen = modes.filter(slug=selection.mode_id) if selection.mode_id else modes
    return list(chosen.values_list("id", flat=True))


def _sent_by(game_id: int, selection: Selection) -> dict[str, Any]:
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


@transaction.atomic
def take_next_part(bulk_id: int, now: datetime) -> bool:
    """Says whether there is more. Only one worker at a time may call this for a bulk decision."""
    bulk = Bulk.objects.select_related("game").get(id=bulk_id)
    game: Game = bulk.game
    ruling = Ruling(
        audit.Actor(bulk.actor), game.id, bytes(game.secret), bulk.reason, now, bulk_id=bulk.id
    )
    selection = msgspec.convert(bulk.selection, Selection)
    if bulk.undoes_id:
        more = _undo_part(ruling, bulk)
    elif selection.case_ids:
        more = _next_case(ruling, bulk, selection.case_ids)
    else:
        more = _events_part(ruling, bulk, selection)
    if not more:
        bulk.finished_at = now
        message = {"gameId": game.slug, **msgspec.to_builtins(BulkAnswer.of(bulk))}
        messages.announce(game.id, "decisions.bulk", [message], now)
    bulk.save(update_fields=["done", "decided", "place", "finished_at"])
    return more


def _events_part(ruling: Ruling, bulk: Bulk, selection: Selection) -> bool:
    mode_id, received_at, row_id = bulk.place or (0, None, 0)
    remaining = [each for each in _modes(bulk.game_id, selection) if each >= mode_id]
    if not remaining:
        return False
    after = (
        {"after_at": received_at, "after_id": row_id}
        if remaining[0] == mode_id
        else {"after_at": None, "after_id": 0}
    )
    found = sql(
        "next_events",
        mode=remaining[0],
        limit=EVENTS_PER_PART,
        **after,
        **_sent_by(bulk.game_id, selection),
    )
    if found:
        _rule(ruling, bulk, remaining[0], [row[0] for row in found])
        bulk.done += len(found)
    is_last = len(found) < EVENTS_PER_PART
    bulk.place = (
        [remaining[0] + 1, None, 0]
        if is_last
        else [remaining[0], found[-1][1].isoformat(), found[-1][0]]
    )
    return True


def _rule(
    ruling: Ruling, bulk: Bulk, mode_id: int, row_ids: list[int], case_id: int | None = None
) -> None:
    correction = Correction([mode_id], ruling.now)
    if events := [each for each in load_rows(row_ids) if on_events.allows(bulk.action, each)]:
        bulk.decided += len(
            on_events.rule(ruling, correction, bulk.action, events, case_id=case_id)
        )


def _next_case(ruling: Ruling, bulk: Bulk, case_ids: list[int]) -> bool:
    case = Case.objects.filter(id=case_ids[bulk.done]).first()
    if case and bulk.action in (Action.BAN, Action.DISMISS):
        asked = msgspec.convert(
            {"action": bulk.action, "reason": bulk.reason, "caseId": case.id}, DecisionRequest
        )
        with contextlib.suppress(Problem):
            bulk.decided += decide.decide(ruling, asked).correction is not None
    elif case and case.mode_id:
        held = opening.pending_hold_ids(case.id)
        decided = bulk.decided
        _rule(ruling, bulk, case.mode_id, held[:EVENTS_PER_PART], case.id)
        if held[EVENTS_PER_PART:] and bulk.decided > decided:
            return True
    bulk.done += 1
    return bulk.done < len(case_ids)


def _undo_part(ruling: Ruling, bulk: Bulk) -> bool:
    (after,) = bulk.place or (0,)
    remaining = Decision.objects.filter(bulk_id=bulk.undoes_id or 0, id__gt=after).order_by("id")
    decisions = list(remaining[:EVENTS_PER_PART])
    if not decisions:
        return False
    if decisions[0].event_id is None:
        decisions = decisions[:1]
        with contextlib.suppress(Problem):
            bulk.decided += decide.undo(ruling, decisions[0].id).correction is not None
    else:
        bulk.decided += _undo_events(ruling, decisions)
    bulk.done += len(decisions)
    bulk.place = [decisions[-1].id]
    return True


def _undo_events(ruling: Ruling, decisions: list[Decision]) -> int:
    by_event = {decision.event_id or 0: decision for decision in decisions}
    correction = Correction((event.mode for event in load_rows(list(by_event))), ruling.now)
    undone = set(Decision.objects.filter(undoes__in=decisions).values_list("undoes_id", flat=True))
    by_mode = defaultdict(list)
    for event in load_rows(list(by_event)):
        decision = by_event[event.id]
        if decision.id not in undone and on_events.can_undo(decision, event, None):
            by_mode[event.mode].append((decision, event))
    return sum(len(on_events.undo(ruling, correction, each)) for each in by_mode.values())
