"""Taking or undoing one decision. The API, the console and bulk decisions all come through here.

A decision that is sent again, while it is the last word on its subject, is answered with the first.
"""

import hashlib
from dataclasses import replace
from typing import Annotated, NamedTuple

import msgspec
from django.db import transaction
from django.db.models import Q
from msgspec import Meta

from boards import audit, names
from boards.models import Player
from boards.players import find_player
from boards.ranking import scores
from leaderboard_site.http import shapes
from leaderboard_site.http.problems import Problem, invalid
from leaderboard_site.http.shapes import Shape
from moderation.cases import opening
from moderation.cases.desk import find_case
from moderation.decisions import events as on_events
from moderation.decisions import log
from moderation.decisions import players as on_players
from moderation.decisions.log import Draft, Effect, Ruling
from moderation.models import Action, Case, CaseState, Decision, IdempotencyKey
from scoring.accepting.admission import to_columns
from scoring.corrections import Correction
from scoring.events import EventRow, find_row, load_rows
from scoring.webhooks import messages

RowId = Annotated[int, Meta(ge=1, le=2**63 - 1)]

_FIELDS = {
    Action.APPROVE: {"eventId"},
    Action.INVALIDATE: {"eventId"},
    Action.CORRECT: {"eventId", "score", "tiebreaks"},
    Action.BAN: {"until"},
    Action.UNBAN: set(),
    Action.DISMISS: set(),
}


class DecisionRequest(Shape):
    """`caseVersion` has the decision refused if the case has changed since it was read."""

    action: Annotated[str, Meta(extra_json_schema={"enum": [action.value for action in _FIELDS]})]
    reason: str
    event_id: names.OpaqueId | None = None
    player_id: names.OpaqueId | None = None
    case_id: RowId | None = None
    case_version: int | None = None
    score: scores.SentNumber = None
    tiebreaks: Annotated[list[scores.SentNumber], Meta(max_length=4)] | None = None
    until: names.Time | None = None
    correct_final: bool = False


class Decided(NamedTuple):
    decision: Decision
    # What it did to the standings. None if it had been taken before.
    correction: Correction | None


@transaction.atomic
def decide(ruling: Ruling, asked: DecisionRequest, idempotency_key: str | None = None) -> Decided:
    """`ruling` gives who and when; the reason and `correct_final` are taken from `asked`."""
    ruling = replace(
        ruling, reason=names.reason(asked.reason, required=True), correct_final=asked.correct_final
    )
    _check_fields(asked)
    claim = _claim(ruling, idempotency_key, asked)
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
    ruling = replace(ruling, reason=names.reason(ruling.reason, required=True))
    decision = find_decision(ruling.game_id, decision_id)
    if decision.action == Action.UNDO:
        raise Problem("state_conflict", "An undo is not undone. Take the decision again.")
    if decision.event_id:
        correction = Correction((row.mode for row in load_rows([decision.event_id])), ruling.now)
    elif decision.action == Action.DISMISS:
        correction = _for_case(ruling, find_case(ruling.game_id, decision.case_id))
    else:
        player = on_players.subject_of(decision)
        correction = Correction.of_player(player, ruling.now)
        Player.objects.select_for_update().get(id=player)
    if earlier := Decision.objects.filter(undoes=decision).first():
        return Decided(earlier, None)
    if decision.event_id:
        (made,) = on_events.undo(ruling, correction, [(decision, _undoable_event(decision))])
    elif decision.action == Action.DISMISS:
        opening.reopen([decision.case_id])
        (made,) = log.append(
            ruling,
            [
                Draft(
                    Action.UNDO, decision.case_id, decision.player_id, Effect(), undoes=decision.id
                )
            ],
        )
    else:
        made = on_players.undo(ruling, correction, player, decision)
    return _made(ruling, correction, made)


def find_decision(game_id: int, decision_id: int) -> Decision:
    decision = Decision.objects.filter(game_id=game_id, id=decision_id).first()
    if decision is None:
        raise Problem("not_found", f"The game has no decision {decision_id}.")
    return decision


def _check_fields(asked: DecisionRequest) -> None:
    sent = {
        "eventId": asked.event_id,
        "score": asked.score,
        "tiebreaks": asked.tiebreaks,
        "until": asked.until,
    }
    if asked.action not in _FIELDS:
        raise invalid("action", f"must be one of {', '.join(_FIELDS)}")
    own = _FIELDS[Action(asked.action)]
    for field, value in sent.items():
        if (
            value is not None
            and field not in own
            and not (field == "eventId" and asked.action == Action.DISMISS)
        ):
            raise invalid(field, f"does not go with the action {asked.action}")
        if value is None and field in own & {"eventId", "score"}:
            raise invalid(field, f"is required to {asked.action}")
    if asked.event_id is None and asked.player_id is None and asked.case_id is None:
        raise invalid(
            "caseId" if asked.action == Action.DISMISS else "playerId",
            f"is required to {asked.action}",
        )
    if asked.case_version is not None and asked.case_id is None:
        raise invalid("caseVersion", "needs a caseId")


def _claim(ruling: Ruling, key: str | None, asked: DecisionRequest) -> IdempotencyKey | None:
    """A racing request under the same key waits on the insert, and then finds the decision."""
    if key is None:
        return None
    try:
        sent = shapes.encode(asked)
    except UnicodeEncodeError:
        raise Problem("invalid_request", "The request holds a lone surrogate.") from None
    request_hash = keyed_hash(ruling, sent)
    claim, _ = IdempotencyKey.objects.get_or_create(
        key_hash=keyed_hash(ruling, key.encode()), defaults={"request_hash": request_hash}
    )
    if bytes(claim.request_hash) != request_hash:
        raise Problem("state_conflict", "This Idempotency-Key was used for another decision.")
    return claim


def keyed_hash(ruling: Ruling, data: bytes) -> bytes:
    return hashlib.blake2b(data, key=ruling.game_secret, digest_size=16).digest()


def _on_event(ruling: Ruling, asked: DecisionRequest) -> Decided:
    event = find_row(
        ruling.game_secret,
        names.opaque_id("eventId", asked.event_id if asked.event_id is not None else ""),
    )
    if asked.player_id is not None and _player_row(ruling, asked.player_id) != event.player:
        raise invalid("playerId", "is not the player of that event")
    correction = Correction([event.mode], ruling.now)
    event, last = _with_last_decision(event.id)
    book = correction.books[event.mode]
    columns = None
    if asked.action == Action.CORRECT:
        tiebreaks = event.columns[1:] if asked.tiebreaks is None else asked.tiebreaks
        numbers = [
            scores.parse("score", asked.score),
            *(scores.parse("tiebreaks", each) for each in tiebreaks),
        ]
        columns = to_columns(numbers, book)
    while last and last.action != Action.UNDO:
        effect = log.effect_of(last)
        same_score = columns is None or [effect.score, *effect.tiebreaks] == [
            scores.as_text(columns[0], book.rules.decimals),
            *columns[1:],
        ]
        if last.action == asked.action and same_score:
            if not ruling.correct_final or not effect.skipped_final_boards:
                return Decided(last, None)
            _check_case(ruling, asked, event.player)
            return _made(
                ruling, correction, on_events.extend_to_final(ruling, correction, last, event)
            )
        if effect.replacement is None:
            break
        event, last = _with_last_decision(effect.replacement)  # It stands in for the original.
    case = _check_case(ruling, asked, event.player)
    if not on_events.allows(asked.action, event):
        raise Problem(
            "state_conflict", f"The event is {event.status}, so there is nothing to {asked.action}."
        )
    (made,) = on_events.rule(
        ruling,
        correction,
        asked.action,
        [event],
        case_id=case.id if case else None,
        columns=columns,
    )
    return _made(ruling, correction, made)


def _with_last_decision(row_id: int) -> tuple[EventRow, Decision | None]:
    for event in load_rows([row_id]):
        return event, Decision.objects.filter(event_id=row_id).first()
    raise Problem("not_found", "The event's mode has been deleted.")


def _undoable_event(decision: Decision) -> EventRow:
    event, last = _with_last_decision(decision.event_id or 0)
    replacement = log.effect_of(decision).replacement
    if not on_events.can_undo(
        decision, event, load_rows([replacement])[0] if replacement else None
    ):
        later = f" Undo {last} first." if last and last.id != decision.id else ""
        raise Problem("state_conflict", f"The event has changed since {decision}.{later}")
    return event


def _on_player(ruling: Ruling, asked: DecisionRequest) -> Decided:
    until = asked.until and names.time("until", asked.until)
    if asked.player_id is None:
        player = find_case(ruling.game_id, asked.case_id or 0).player_id
    else:  # A cheat can be banned before their first score.
        player_id = names.opaque_id("playerId", asked.player_id)
        player = Player.objects.get_or_create(game_id=ruling.game_id, external_id=player_id)[0].id
    correction = Correction.of_player(player, ruling.now)
    if Player.objects.select_for_update().get(id=player).external_id is None:
        raise Problem("state_conflict", "The player has been erased. Name them by playerId.")
    about_bans = Q(action__in=[Action.BAN, Action.UNBAN]) | Q(
        undoes__action__in=[Action.BAN, Action.UNBAN]
    )
    last = Decision.objects.filter(about_bans, player_id=player, event=None).first()
    if last and last.action == asked.action:
        effect = log.effect_of(last)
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
    last = Decision.objects.filter(case=case).first()
    if last and last.action == Action.DISMISS:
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
    return Correction([case.mode_id] if case.mode_id else [], ruling.now)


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
        )
        messages.announce(ruling.game_id, "decision.made", [{"decision": decision.id}], ruling.now)
    return Decided(decision, correction)
