"""Moving a season on by hand, and asking for a new revision of its results."""

from datetime import datetime, timedelta

import msgspec
from django.db import transaction

from boards import audit, free_text, restores
from boards.models import Mode, Season
from boards.rules.rulebook import (
    CLOSED,
    FINAL,
    FINALIZED,
    OPEN,
    REVIEW,
    STATES,
    Period,
    Rulebook,
    rulebook_of,
)
from boards.rules.seasons import latest_achieved, new_row, own_mode, refuse_overlap
from leaderboard_site.http.problems import Problem
from scoring.models import FinalizeRequest
from scoring.seasons import lifecycle, review
from scoring.verifying import drift

_INSTANT = timedelta(microseconds=1)


def transition(
    actor: audit.Actor, mode_id: int, slug: str, to: str, reason: str, now: datetime
) -> Season:
    """Enter the next state now. Finalizing is only asked for here, and is done by a worker."""
    restores.refuse_during_hold("No season changes its state")
    if to == FINALIZED:
        with transaction.atomic():
            _, season = _owned_season(mode_id, slug, now)
        review.review(season.id)
    season = _enter(actor, mode_id, slug, to, reason, now)
    review.review(season.id)
    return season


@transaction.atomic
def _enter(
    actor: audit.Actor, mode_id: int, slug: str, to: str, reason: str, now: datetime
) -> Season:
    book, season = _owned_season(mode_id, slug, now)
    reason = free_text.checked(book.game_id, reason)
    if (
        to == FINALIZED
        and season.state == REVIEW
        and not season.is_sealed
        and (left := review.obstacles(season))
    ):
        raise Problem("state_conflict", f"{slug} cannot be finalized yet: {'; '.join(left)}.")
    if to in (season.state, season.asked_state):
        return season
    following = STATES[STATES.index(season.state) + 1 :][:1]
    if [to] != following:
        advice = f"Its next state is {following[0]}." if following else "That is its last state."
        raise Problem("state_conflict", f"{slug} is {season.state}, so it cannot be {to}. {advice}")
    if to in (OPEN, CLOSED):
        _move_dates(book, season, to, now)
    season.asked_state = to
    season.save(update_fields=["asked_state", "starts_at", "ends_at"])
    if to == FINALIZED:
        request = {"actor": actor, "reason": reason}
        FinalizeRequest.objects.get_or_create(season=season, defaults=request)
    else:
        lifecycle.move_on(book, season, actor, since=now, now=now, reason=reason)
        lifecycle.catch_up(book, season, now)
    return season


@transaction.atomic
def request_revision(
    actor: audit.Actor,
    mode_id: int,
    slug: str,
    reason: str,
    now: datetime,
    *,
    use_current_rewards: bool = False,
) -> Season:
    """Have a final season finalized again, with the decisions that have been made since.

    The same request, while that is under way, joins it.
    """
    restores.refuse_during_hold("No season is revised")
    book, season = _owned_season(mode_id, slug, now)
    reason = free_text.checked(book.game_id, reason, required=True)
    if season.state not in FINAL:
        raise Problem("state_conflict", f"{slug} is {season.state}. Finalize it first.")
    request = {"actor": actor, "reason": reason, "use_current_rewards": use_current_rewards}
    owed, is_new = FinalizeRequest.objects.get_or_create(season=season, defaults=request)
    if is_new:
        drift.refuse_revision_while_damaged(season.id, slug)
    if owed.use_current_rewards != use_current_rewards:
        raise Problem(
            "state_conflict", f"Another revision of {slug} is under way. Ask again after it."
        )
    FinalizeRequest.objects.filter(season=season).update(takes_decisions=True)
    return season


def _owned_season(mode_id: int, slug: str, now: datetime) -> tuple[Rulebook, Season]:
    """The season's row, brought up to the clock, so that it does not matter whether beat is up."""
    mode = own_mode(mode_id)
    book = rulebook_of(mode)
    season = mode.seasons.filter(slug=slug).first() or _first_row(mode, book, slug)
    lifecycle.catch_up(book, season, now)
    return book, season


def _first_row(mode: Mode, book: Rulebook, slug: str) -> Season:
    drawn = book.generated(slug)
    if drawn is None or book.predates_mode(drawn):
        raise Problem("not_found", f"{book} has no season {slug}.")
    new_row(mode, drawn).save()
    return mode.seasons.get(slug=slug)


def _move_dates(book: Rulebook, season: Season, to: str, now: datetime) -> None:
    if season.every != "manual":
        verb = "opens" if to == OPEN else "closes"
        raise Problem(
            "state_conflict", f"Only a manual season {verb} early; {season.slug} is not one."
        )
    if to == OPEN:
        refuse_overlap(book, msgspec.structs.replace(Period.of(season), starts_at=now))
        season.starts_at = now
        return
    # The season must still contain every event that it has acknowledged, and some are dated ahead.
    latest = latest_achieved(book.mode_id, season.slug, now)
    season.ends_at = max(now, *(at + _INSTANT for at in (latest, season.starts_at) if at))
