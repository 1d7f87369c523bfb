"""Taking or undoing one decision. The API, the console and bulk decisions all come through here.

A decision that is sent again, while it is the last word on its subject, is answered with the first.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from django.db import transaction

from boards import audit, free_text, names
from boards.models import Player
from boards.profiles.players import find_or_add_player, find_player
from boards.ranking import scores
from foundation.http.problems import Problem, invalid
from moderation.cases.desk import find_case
from moderation.decisions import events as on_events
from moderation.decisions import log
from moderation.decisions import players as on_players
from moderation.decisions.asking import DecisionRequest, RowId, check_fields, claim_key
from moderation.decisions.log import Draft, Ruling
from scoring.correcting.corrections import Correction, sealed_boards
from scoring.event_log.decisions import Effect, effect_of, last_word
from scoring.event_log.events import EventRow, find_row, load_rows
from scoring.event_log.statuses import APPLIED
from scoring.models import Action, Case, CaseState, Decision, FinalRecount
from scoring.review import opening
from scoring.webhooks import messages

__all__ = ["Decided", "DecisionRequest", "RowId", "decide", "find_decision", "undo"]


class Decided(NamedTuple):
    decision: Decision
    # What it did to the standings. None if it had been taken before.
    correction: Correction | None


@transaction.atomic
def decide(ruling: Ruling, asked: DecisionRequest, idempotency_key: str | None = None) -> Decided:
    """`ruling` gives who and when; the reason and `correct_final` are taken from `asked`."""
    ruling = replace(
        ruling,
        reason=free_text.checked(ruling.game_id, asked.reason, required=True),
        correct_final=asked.correct_final,
    )
    check_fields(asked)
    claim = claim_key(ruling, idempotency_key, asked)
    if claim and claim.decision:
        return Decided(claim.decision, None)
    if asked.action == Action.DISMISS:
        decided = _dismiss(ruling, asked)
    elif asked.action in (Action.BAN, Action.UNBAN):
        decided = _on_player(ruling, asked)
    else:
        decided = _on_event(ruling, asked)
    if claim:
        claim.decision = decided.decision
        claim.save(update_fields=["decision"])
    return decided


@transaction.atomic
def undo(ruling: Ruling, decision_id: int) -> Decided:
    ruling = replace(ruling, reason=free_text.checked(ruling.game_id, ruling.reason, required=True))
    decision = find_decision(ruling.game_id, decision_id)
    if decision.action == Action.UNDO:
        raise Problem("state_conflict", "An undo is not undone. Take the decision again.")
    if decision.event_id:
        correction = Correction((row.mode for row in load_rows([decision.event_id])), ruling.now)
    elif decision.action == Action.DISMISS:
        correction = _for_case(ruling, find_case(ruling.game_id, decision.case_id))
    else:
        player = on_players.subject_of(decision)
        correction = Correction.of_player(player, ruling.now, correct_final=ruling.correct_final)
        Player.objects.select_for_update().get(id=player)
    if earlier := Decision.objects.filter(undoes=decision).first():
        return _undo_again(ruling, correction, decision, earlier)
    if decision.event_id:
        event = _undoable_event(correction, decision)
        (made,) = on_events.undo(ruling, correction, [(decision, event)])
    elif decision.action == Action.DISMISS:
        opening.reopen([decision.case_id])
        draft = Draft(
            Action.UNDO, decision.case_id, decision.player_id, Effect(), None, decision.id
        )
        (made,) = log.append(ruling, [draft])
    else:
        made = on_players.undo(ruling, correction, player, decision)
    return _made(ruling, correction, made)


def find_decision(game_id: int, decision_id: int) -> Decision:
    decision = Decision.objects.filter(game_id=game_id, id=decision_id).first()
    if decision is None:
        raise Problem("not_found", f"The game has no decision {decision_id}.")
    return decision


def _left_final_boards(decision: Decision) -> bool:
    """Whether it may have left a final board alone. Those of a bulk decision keep no list."""
    if decision.bulk_id and decision.event_id:
        return bool(sealed_boards(decision.player_id, decision.event_id))
    return bool(effect_of(decision).skipped_final_boards)


def _undo_again(
    ruling: Ruling, correction: Correction, undone: Decision, first: Decision
) -> Decided:
    """The first undo stands. A manager may still take it on to the final boards that it skipped."""
    if not (ruling.correct_final and _left_final_boards(first)):
        return Decided(first, None)
    if undone.event_id:
        event, last = _with_last_decision(correction, undone.event_id)
    else:
        last = last_word(undone.player_id)
    if last and last.action == Action.UNDO and not _left_final_boards(last):
        return Decided(last, None)
    if last != first:
        raise Problem("state_conflict", f"It was undone, and {last} has been taken since.")
    if undone.event_id:
        made = on_events.extend_to_final(ruling, correction, first, event)
    else:
        player = on_players.subject_of(undone)
        made = on_players.extend_undo_to_final(ruling, correction, player, first)
    return _made(ruling, correction, made)


def _on_event(ruling: Ruling, asked: DecisionRequest) -> Decided:
    event = find_row(
        ruling.game_secret,
        names.opaque_id("eventId", asked.event_id if asked.event_id is not None else ""),
    )
    if asked.player_id is not None and _player_row(ruling, asked.player_id) != event.player:
        raise invalid("playerId", "is not the player of that event")
    correction = Correction([event.mode], ruling.now)
    event, last = _as_corrected(correction, event.id)
    rulebook = correction.rulebooks[event.mode]
    columns = None
    if asked.action == Action.CORRECT:
        tiebreaks = event.columns[1:] if asked.tiebreaks is None else asked.tiebreaks
        numbers = [
            scores.parse("score", asked.score),
            *(scores.parse("tiebreaks", each) for each in tiebreaks),
        ]
        columns = rulebook.rules.columns(numbers)
    if last and last.action == asked.action and columns in (None, event.columns):
        if not (ruling.correct_final and _left_final_boards(last)):
            return Decided(last, None)
        _check_case(ruling, asked, event.player)
        (decided,) = correction.load([last.event_id or 0])
        made = on_events.extend_to_final(ruling, correction, last, decided)
        return _made(ruling, correction, made)
    case = _check_case(ruling, asked, event.player)
    if not on_events.allows(asked.action, event):
        if asked.action == Action.RETRY:
            raise Problem("state_conflict", "Only an event that failed to apply can be retried.")
        raise Problem(
            "state_conflict", f"The event is {event.status}, so there is nothing to {asked.action}."
        )
    case_id = case.id if case else None
    if case is None and ruling.leaves_reports_open:
        case_id = opening.case_for_event(ruling.game_id, event, ruling.now)
    (made,) = on_events.rule(
        ruling, correction, asked.action, [event], case_id=case_id, columns=columns
    )
    return _made(ruling, correction, made)


def _as_corrected(correction: Correction, row_id: int) -> tuple[EventRow, Decision | None]:
    """The replacement that stands in for the event, if any does, and the last word on either."""
    event, last = _with_last_decision(correction, row_id)
    corrected = None
    while last and (replacement := effect_of(last).replacement):
        corrected = last
        event, last = _with_last_decision(correction, replacement)
    return event, corrected if last is None or last.action == Action.UNDO else last


def _with_last_decision(correction: Correction, row_id: int) -> tuple[EventRow, Decision | None]:
    for event in correction.load([row_id]):
        return event, Decision.objects.filter(event_id=row_id).first()
    raise Problem("not_found", "The event's mode has been deleted.")


def _undoable_event(correction: Correction, decision: Decision) -> EventRow:
    event, last = _with_last_decision(correction, decision.event_id or 0)
    replacement = effect_of(decision).replacement
    stand_in = None
    if replacement:
        stand_in, last = _with_last_decision(correction, replacement)
    if not on_events.can_undo(decision, event, stand_in):
        later = f" Undo {last} first." if last and last.id != decision.id else ""
        raise Problem("state_conflict", f"The event has changed since {decision}.{later}")
    return event


def _on_player(ruling: Ruling, asked: DecisionRequest) -> Decided:
    until = asked.until and names.time("until", asked.until)
    if asked.player_id is None:
        player = find_case(ruling.game_id, asked.case_id or 0).player_id
    else:  # A cheat can be banned before their first score.
        player_id = names.opaque_id("playerId", asked.player_id)
        player = find_or_add_player(ruling.game_id, player_id)[0].id
    correction = Correction.of_player(player, ruling.now, correct_final=ruling.correct_final)
    if Player.objects.select_for_update().get(id=player).external_id is None:
        raise Problem("state_conflict", "The player has been erased. Name them by playerId.")
    last = last_word(player)
    if last and last.action == asked.action:
        effect = effect_of(last)
        if effect.until == until and not (ruling.correct_final and effect.skipped_final_boards):
            return Decided(last, None)
    if until is not None and until <= ruling.now:
        raise invalid("until", "must be in the future; leave it out to ban for good")
    case = _check_case(ruling, asked, player) or Case.objects.create(
        game_id=ruling.game_id, player_id=player
    )
    if asked.action == Action.BAN:
        return _made(ruling, correction, on_players.ban(ruling, correction, player, case.id, until))
    return _made(ruling, correction, on_players.unban(ruling, correction, player, case.id))


def _dismiss(ruling: Ruling, asked: DecisionRequest) -> Decided:
    case = find_case(ruling.game_id, asked.case_id or _only_case(ruling, asked))
    correction = _for_case(ruling, case)
    case = find_case(ruling.game_id, case.id, lock=True)
    last = Decision.objects.filter(case=case).first()
    if last and last.action == Action.DISMISS and case.state == CaseState.CLOSED:
        return Decided(last, None)
    player = case.player_id if asked.player_id is None else _player_row(ruling, asked.player_id)
    case = _check_case(ruling, msgspec.structs.replace(asked, case_id=case.id), player) or case
    if case.state != CaseState.OPEN:
        raise Problem("state_conflict", f"Case {case.id} is closed already.")
    if held := len(opening.pending_hold_ids(case.id)):
        raise Problem(
            "state_conflict", f"Case {case.id} has {held} held events. Approve or invalidate them."
        )
    opening.settle([case.id], ruling.now)
    (made,) = log.append(ruling, [Draft(Action.DISMISS, case.id, case.player_id, Effect())])
    return _made(ruling, correction, made)


def _only_case(ruling: Ruling, asked: DecisionRequest) -> int:
    """The one open case of the event or player that is named, or else their last."""
    if asked.event_id is not None:
        event = find_row(ruling.game_secret, names.opaque_id("eventId", asked.event_id))
        cases = Case.objects.filter(player_id=event.player, mode_id=event.mode)
    else:
        cases = Case.objects.filter(
            player_id=_player_row(ruling, asked.player_id if asked.player_id is not None else "")
        )
    found = list(cases.filter(state=CaseState.OPEN)[:2] or cases.order_by("-id")[:1])
    if len(found) != 1:
        raise invalid(
            "caseId", f"is required, as the player has {'several cases' if found else 'no case'}"
        )
    return found[0].id


def _for_case(ruling: Ruling, case: Case) -> Correction:
    """Holds arrive under the writer's lock, so it keeps them from racing a dismissal."""
    correction = Correction([case.mode_id] if case.mode_id else [], ruling.now)
    Player.objects.select_for_update().get(id=case.player_id)  # No reason may outlive an erasure.
    return correction


def _player_row(ruling: Ruling, player_id: names.OpaqueId) -> int:
    return find_player(ruling.game_id, player_id).id


def _check_case(ruling: Ruling, asked: DecisionRequest, player: int) -> Case | None:
    if asked.case_id is None:
        return None
    case = find_case(ruling.game_id, asked.case_id, lock=True)
    if case.player_id != player:
        raise invalid("caseId", "is a case of another player")
    if asked.case_version not in (None, case.version):
        last = Decision.objects.filter(case=case).first()
        latest = f" Its last decision is {last.action}, by {last.actor}." if last else ""
        detail = f"Case {case.id} has changed since it was read, and is {case.state}.{latest}"
        raise Problem("state_conflict", detail, field="caseVersion")
    return case


def _made(ruling: Ruling, correction: Correction, decision_id: int) -> Decided:
    decision = Decision.objects.get(id=decision_id)
    correction.owe_revisions(ruling.actor, f"Corrected by {decision}")
    FinalRecount.objects.bulk_create(
        FinalRecount(season_id=season_id, decision=decision, player_id=correction.player)
        for season_id in correction.later_seasons
    )
    if ruling.bulk_id is None:  # A bulk decision is audited and announced once, as a whole.
        audit.record(
            ruling.actor,
            ruling.game_id,
            f"decision.{decision.action}",
            f"case {decision.case_id}",
            reason=decision.reason or "",
            player=decision.player_id,
            decisionId=decision.id,
            **({"undoes": decision.undoes_id} if decision.undoes_id else {}),
            **_what_changed(decision, correction),
        )
        messages.announce(ruling.game_id, "decision.made", [{"decision": decision.id}], ruling.now)
    return Decided(decision, correction)


def _what_changed(decision: Decision, correction: Correction) -> dict[str, Any]:
    """For its audit entry, with the old values under `before`."""
    effect = effect_of(decision)
    if decision.event_id is None:
        return {"until": effect.until.isoformat()} if effect.until else {}
    if effect.score is None:
        old, new = (each.status if each else APPLIED for each in (effect.before, effect.after))
        return {"status": new, "before": {"status": old}}
    (event,) = load_rows([decision.event_id])
    old = scores.as_text(event.columns[0], correction.rulebooks[event.mode].rules.decimals)
    return {"score": effect.score, "before": {"score": old}}
