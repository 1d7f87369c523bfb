"""Claiming a case, and adding a note to it."""

from datetime import datetime
from typing import Any

from django.db import transaction

from boards import audit, confirmation, free_text
from boards.models import Player
from foundation.http.problems import Problem
from moderation.cases.reads import claimant, find_case
from moderation.models import Note
from scoring.models import Case, CaseState


def claim_facts(case: Case, now: datetime) -> confirmation.Facts:
    return {"who has claimed the case": claimant(case, now)}


@transaction.atomic
def claim(
    actor: audit.Actor,
    game_id: int,
    case_id: int,
    now: datetime,
    *,
    take_over: bool = False,
    confirmed: str | None = None,
) -> None:
    case = find_case(game_id, case_id, lock=True)
    confirmation.check(confirmed, claim_facts(case, now))
    holder = claimant(case, now)
    if case.state != CaseState.OPEN:
        raise Problem("state_conflict", f"Case {case_id} is closed.")
    if holder not in (None, actor) and not take_over:
        raise Problem("state_conflict", f"Case {case_id} is claimed by {holder}.")
    case.claimed_by, case.claimed_at = actor, now
    case.save(update_fields=["claimed_by", "claimed_at"])
    if holder != actor:
        _audit(actor, case, "case.claim", holder)


@transaction.atomic
def release(actor: audit.Actor, game_id: int, case_id: int) -> None:
    case = find_case(game_id, case_id, lock=True)
    if case.claimed_by == actor:
        case.claimed_by = case.claimed_at = None
        case.save(update_fields=["claimed_by", "claimed_at"])
        _audit(actor, case, "case.release", actor)


def _audit(actor: audit.Actor, case: Case, action: str, holder: str | None) -> None:
    claims: dict[str, Any] = {"claimedBy": case.claimed_by, "before": {"claimedBy": holder}}
    audit.record(actor, case.game_id, action, str(case), player=case.player_id, **claims)


@transaction.atomic
def add_note(actor: audit.Actor, game_id: int, case_id: int, text: str) -> Note:
    player_id = find_case(game_id, case_id).player_id
    # Lock the player, or an erasure running now could miss this note and leave it behind.
    player = Player.objects.select_for_update().get(id=player_id)
    case = find_case(game_id, case_id, lock=True)
    text = free_text.checked(game_id, text, required=True, field="text")
    if player.external_id is None:
        raise Problem(
            "state_conflict", "The player has been erased, so nothing more is kept on them."
        )
    audit.record(actor, game_id, "case.note", str(case), player=case.player_id)
    return Note.objects.create(case=case, author=actor, text=text)
