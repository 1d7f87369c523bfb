"""Banning and unbanning a player, and undoing that.

The caller has made the player's `Correction`, and locked the player.
"""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from boards.models import Exclusion
from foundation.http.problems import Problem
from moderation.decisions import log
from moderation.decisions.log import Draft, Ruling
from scoring.correcting.corrections import Correction, sealed_boards
from scoring.event_log.decisions import Effect, effect_of
from scoring.models import Action, Case, CaseState, Decision
from scoring.review import opening


def active_bans(player: int) -> QuerySet[Exclusion]:
    return Exclusion.objects.filter(player_id=player, is_active=True)


def ban(
    ruling: Ruling, correction: Correction, player: int, case_id: int, until: datetime | None
) -> int:
    """A longer ban may be laid over a shorter. The player's cases with nothing held are closed."""
    ends = {each.id: each.ends_at for each in active_bans(player)}
    made = [(row_id, end) for row_id, end in ends.items() if end == until]
    if not (made and ruling.correct_final):  # Otherwise it only extends a ban to final boards.
        if any(end is None or (until is not None and until <= end) for end in ends.values()):
            raise Problem(
                "state_conflict", "The player is banned at least that long. Unban them first."
            )
        made = [
            (
                Exclusion.objects.create(player_id=player, starts_at=ruling.now, ends_at=until).id,
                until,
            )
        ]
    effect = Effect(exclusions=made, until=until)
    _recount(ruling, correction, player, effect)
    cases = Case.objects.filter(player_id=player, state=CaseState.OPEN)
    before = set(cases.values_list("id", flat=True))
    opening.settle(before | {case_id}, ruling.now)
    effect.closed_cases = sorted(before - set(cases.values_list("id", flat=True)))
    return log.append(ruling, [Draft(Action.BAN, case_id, player, effect)])[0]


def unban(ruling: Ruling, correction: Correction, player: int, case_id: int) -> int:
    lifted = list(active_bans(player))
    if not lifted and not ruling.correct_final:
        raise Problem("state_conflict", "The player is not banned.")
    effect = Effect(exclusions=[(each.id, each.ends_at) for each in lifted])
    for each in lifted:
        now = max(ruling.now, each.starts_at + timedelta(microseconds=1))
        each.ends_at, each.is_active = min(now, each.ends_at or now), False
        each.save(update_fields=["ends_at", "is_active"])
    _recount(ruling, correction, player, effect)
    opening.settle([case_id], ruling.now)
    return log.append(ruling, [Draft(Action.UNBAN, case_id, player, effect)])[0]


def subject_of(decision: Decision) -> int:
    """The player whom its bans now hold, who is another row if they were erased and came back."""
    exclusions = Exclusion.objects.filter(id__in=dict(effect_of(decision).exclusions))
    return exclusions.values_list("player_id", flat=True).first() or decision.player_id


def undo(ruling: Ruling, correction: Correction, player: int, decision: Decision) -> int:
    """An undone ban never was, so what the player achieved during it counts."""
    was = effect_of(decision)
    for row_id, ends_at in was.exclusions:
        row = Exclusion.objects.filter(id=row_id)
        if decision.action == Action.BAN:
            row.delete()
        else:
            row.update(ends_at=ends_at, is_active=ends_at is None or ruling.now < ends_at)
    effect = Effect()
    _recount(ruling, correction, player, effect)
    opening.reopen(was.closed_cases)
    draft = Draft(Action.UNDO, decision.case_id, decision.player_id, effect, undoes=decision.id)
    return log.append(ruling, [draft])[0]


def extend_undo_to_final(
    ruling: Ruling, correction: Correction, player: int, undo: Decision
) -> int:
    effect = Effect()
    _recount(ruling, correction, player, effect)
    return log.append(ruling, [Draft(Action.UNDO, undo.case_id, undo.player_id, effect)])[0]


def _recount(ruling: Ruling, correction: Correction, player: int, effect: Effect) -> None:
    effect.correct_final = ruling.correct_final
    if not ruling.correct_final:
        effect.skipped_final_boards = [each.board_id for each in sealed_boards(player)]
    correction.recount_everywhere(player, correct_final=ruling.correct_final)
