"""Carrying out a bulk decision.

A worker takes it a part at a time, each part in a transaction of its own, so that live scores
pass in between and a killed worker loses nothing.
"""

import contextlib
from collections import defaultdict
from datetime import datetime

import msgspec
from django.db import transaction

from boards import audit
from boards.models import Game
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import in_index_order
from moderation.cases import opening
from moderation.decisions import decide
from moderation.decisions import events as on_events
from moderation.decisions.asking import DecisionRequest
from moderation.decisions.bulk import BulkAnswer, Selection, modes_of, sent_by, sql
from moderation.decisions.log import Ruling
from moderation.models import Action, Bulk, Case, Decision
from scoring.correcting import postponed
from scoring.correcting.corrections import MODES_AT_ONCE, Correction
from scoring.event_log.events import load_rows
from scoring.webhooks import messages

EVENTS_PER_PART = 1_000
# Begins `Bulk.place` once every decision has been taken.
_RECOUNTING = "recounting"


@transaction.atomic
def take_next_part(bulk_id: int, now: datetime) -> bool:
    """Says whether there is more. Only one worker at a time may call this for a bulk decision."""
    # Locked, so that an erasure cannot take a name from the reason while this part copies it.
    bulk = Bulk.objects.select_related("game").select_for_update(of=["self"]).get(id=bulk_id)
    game: Game = bulk.game
    ruling = Ruling(
        audit.Actor(bulk.actor),
        game.id,
        bytes(game.secret),
        bulk.reason,
        now,
        bulk_id=bulk.id,
        may_postpone=True,
    )
    if bulk.place[:1] == [_RECOUNTING]:
        more = _recount_part(bulk, now)
    elif not (more := _decide_part(ruling, bulk)):
        bulk.place = [_RECOUNTING, 0, 0]
        more = bool(postponed.next_part(game.id, after=(0, 0)))
    if not more:
        bulk.finished_at = now
        message = {"gameId": game.slug, **msgspec.to_builtins(BulkAnswer.of(bulk))}
        messages.announce(game.id, "decisions.bulk", [message], now)
    bulk.save(update_fields=["done", "decided", "place", "finished_at"])
    return more


def _decide_part(ruling: Ruling, bulk: Bulk) -> bool:
    if bulk.undoes_id:
        return _undo_part(ruling, bulk)
    selection = msgspec.convert(bulk.selection, Selection)
    if selection.case_ids:
        return _next_case(ruling, bulk, selection.case_ids)
    return _events_part(ruling, bulk, selection)


def _recount_part(bulk: Bulk, now: datetime) -> bool:
    """Goes once through the game's postponed recounts, whichever bulk decision left them."""
    _, mode_id, player = bulk.place
    if not (part := postponed.next_part(bulk.game_id, after=(mode_id, player))):
        return False
    correction = Correction(part, now)
    postponed.remove(part)
    correction.recount_all(part, may_reject=True)
    bulk.place = [_RECOUNTING, max(part), part[max(part)][-1]]
    return True


def _events_part(ruling: Ruling, bulk: Bulk, selection: Selection) -> bool:
    first_mode, received_at, row_id = bulk.place or (0, None, 0)
    mode_id = modes_of(bulk.game_id, selection).filter(id__gte=first_mode).first()
    if mode_id is None:
        return False
    if mode_id != first_mode:
        received_at, row_id = None, 0
    after, sender = {"after_at": received_at, "after_id": row_id}, sent_by(bulk.game_id, selection)
    with in_index_order():
        found = sql("next_events", mode=mode_id, limit=EVENTS_PER_PART, **after, **sender)
    if found:
        bulk.decided += decide_events(ruling, bulk.action, mode_id, [row[0] for row in found])
        bulk.done += len(found)
    is_last = len(found) < EVENTS_PER_PART
    bulk.place = (
        [mode_id + 1, None, 0] if is_last else [mode_id, found[-1][1].isoformat(), found[-1][0]]
    )
    return True


def decide_events(
    ruling: Ruling, action: str, mode_id: int, row_ids: list[int], case_id: int | None = None
) -> int:
    """Gives how many of the mode's events allowed the decision."""
    correction = Correction([mode_id], ruling.now)
    events = [each for each in correction.load(row_ids) if on_events.allows(action, each)]
    return len(on_events.rule(ruling, correction, action, events, case_id=case_id)) if events else 0


def _next_case(ruling: Ruling, bulk: Bulk, case_ids: list[int]) -> bool:
    case = Case.objects.filter(id=case_ids[bulk.done]).first()
    if case and bulk.action in (Action.BAN, Action.DISMISS):
        asked = msgspec.convert(
            {"action": bulk.action, "reason": bulk.reason, "caseId": case.id}, DecisionRequest
        )
        with contextlib.suppress(Problem):
            bulk.decided += decide.decide(ruling, asked).correction is not None
    elif case and case.mode_id:
        (after,) = bulk.place or (0,)
        held = opening.pending_hold_ids(case.id, after=after, limit=EVENTS_PER_PART)
        # An event may still fail to apply.
        with contextlib.suppress(Problem), transaction.atomic():
            bulk.decided += decide_events(ruling, bulk.action, case.mode_id, held, case.id)
        if len(held) == EVENTS_PER_PART:
            bulk.place = [held[-1]]
            return True
    bulk.place = []
    bulk.done += 1
    return bulk.done < len(case_ids)


def _undo_part(ruling: Ruling, bulk: Bulk) -> bool:
    (after,) = bulk.place or (0,)
    remaining = Decision.objects.filter(bulk_id=bulk.undoes_id or 0, id__gt=after).order_by("id")
    with in_index_order():
        decisions = list(remaining[:EVENTS_PER_PART])
    if not decisions:
        return False
    if decisions[0].event_id is None:
        decisions = decisions[:1]
        with contextlib.suppress(Problem):
            bulk.decided += decide.undo(ruling, decisions[0].id).correction is not None
    else:
        decisions = _in_few_modes(decisions)
        bulk.decided += undo_events(ruling, decisions)
    bulk.done += len(decisions)
    bulk.place = [decisions[-1].id]
    return True


def _in_few_modes(decisions: list[Decision]) -> list[Decision]:
    """The first of them, up to the most modes that one transaction should hold."""
    cases = Case.objects.filter(id__in={each.case_id for each in decisions})
    mode_of, modes = dict(cases.values_list("id", "mode_id")), set()
    for place, decision in enumerate(decisions):
        modes.add(mode_of.get(decision.case_id))
        if len(modes) > MODES_AT_ONCE:
            return decisions[:place]
    return decisions


def undo_events(ruling: Ruling, decisions: list[Decision]) -> int:
    by_event = {decision.event_id or 0: decision for decision in decisions}
    correction = Correction((event.mode for event in load_rows(list(by_event))), ruling.now)
    undone = set(Decision.objects.filter(undoes__in=decisions).values_list("undoes_id", flat=True))
    by_mode = defaultdict(list)
    for event in correction.load(list(by_event)):
        decision = by_event[event.id]
        if decision.id not in undone and on_events.can_undo(decision, event, None):
            by_mode[event.mode].append((decision, event))
    return sum(len(on_events.undo(ruling, correction, each)) for each in by_mode.values())
