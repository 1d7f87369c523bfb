"""A request for final results, from when a person confirms it until a worker carries it out."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from boards import audit
from boards.confirmation import Outdated
from boards.models import AuditEntry, Revision, Season
from boards.rules.rulebook import FINAL, Rulebook
from boards.rules.seasons import own_mode
from foundation.http.problems import Problem
from scoring.models import FinalizeRequest
from scoring.seasons import lifecycle

CANCELLED = "season.finalize_cancelled"


def add(
    season: Season,
    actor: audit.Actor,
    reason: str,
    confirmed: str | None,
    use_current_rewards: bool = False,
) -> bool:
    """Adds a request or joins one under way, and returns whether it is new. Own the mode first.

    A request without a confirmation accepts any results, so it clears the confirmation of the
    request that it joins.
    """
    asked = {"actor": actor, "reason": reason, "use_current_rewards": use_current_rewards}
    owed, is_new = FinalizeRequest.objects.get_or_create(season=season, defaults=asked)
    is_revision = season.state in FINAL
    # A decision's own correction shares the request, and the preview includes it.
    is_free = is_new or (is_revision and not owed.takes_decisions)
    may_join = is_free or confirmed in (None, owed.confirmation)
    if not may_join or owed.use_current_rewards != use_current_rewards:
        detail = f"Another request to finalize {season.slug} is under way. Ask again after it."
        raise Problem("state_conflict", detail)
    FinalizeRequest.objects.filter(season=season).update(
        confirmation=confirmed, takes_decisions=is_revision
    )
    return is_new


def is_repeat(season: Season, confirmed: str) -> bool:
    """Whether a request with this confirmation is under way, or has been carried out."""
    if not confirmed.isprintable():  # PostgreSQL would refuse text with a zero byte.
        return False
    # Check the request first, since a worker deletes it in the transaction that adds the revision.
    owed = FinalizeRequest.objects.filter(season=season, confirmation=confirmed)
    return owed.exists() or Revision.objects.filter(season=season, confirmation=confirmed).exists()


def unchanged(request: FinalizeRequest) -> QuerySet[FinalizeRequest]:
    """Selects the request's row, unless it has been withdrawn or joined since it was read."""
    return FinalizeRequest.objects.filter(
        pk=request.pk, takes_decisions=request.takes_decisions, confirmation=request.confirmation
    )


@transaction.atomic
def cancel(request: FinalizeRequest, outdated: Outdated, now: datetime) -> None:
    mode = own_mode(request.season.mode_id)
    owed = unchanged(request).first()
    if owed is None:
        return
    season = mode.seasons.get(id=owed.pk)
    if season.state in FINAL and owed.corrected_players:  # A decision is still owed its revision.
        unchanged(owed).update(confirmation=None, takes_decisions=False, use_current_rewards=False)
    else:
        owed.delete()
    if season.state not in FINAL:
        season.asked_state = ""
        season.save(update_fields=["asked_state"])
    audit.record_of_season(audit.Actor(request.actor), season, CANCELLED, detail=outdated.detail)
    lifecycle.catch_up(Rulebook(mode, []), season, now)  # Its schedule may be waiting to finalize.


def why_cancelled(season: Season, confirmed: str | None) -> str | None:
    """Returns why a confirmed request was cancelled, or None if it was not."""
    if not confirmed or is_repeat(season, confirmed):
        return None
    target = audit.season_target(season)
    entries = AuditEntry.objects.filter(game_id=season.mode.game_id, target=target)
    latest = entries.filter(action=CANCELLED).order_by("-id").first()
    return latest.details["detail"] if latest else None
