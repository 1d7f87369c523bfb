"""scheduled → open → closed → review → finalized → archived, as the clock brings each due.

Every step is taken while owning the mode, so it falls between two acceptances and never inside
one: an event was either committed before a season entered review, or is refused by it.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction

from boards import audit, names
from boards.models import Season
from boards.rules.rulebook import (
    CLOSED,
    FINALIZED,
    OPEN,
    REVIEW,
    SCHEDULED,
    STATES,
    Period,
    Rulebook,
)
from boards.rules.seasons import announce_revision, own_mode
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import is_outage
from scoring.indexing import outbox, repair
from scoring.models import FinalizeRequest
from scoring.seasons import announcements

log = logging.getLogger(__name__)

RETRY_AFTER = timedelta(seconds=10)


def step_due_seasons(now: datetime) -> None:
    due = Season.objects.filter(next_step_at__lte=now).order_by("next_step_at", "id")
    for season_id, mode_id in due.values_list("id", "mode_id"):
        try:
            _step(season_id, mode_id, now)
        except Problem:  # The mode has been deleted.
            continue
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("Season %s could not move on, and will be tried again", season_id)
            Season.objects.filter(id=season_id).update(next_step_at=now + RETRY_AFTER)


def _step(season_id: int, mode_id: int, now: datetime) -> None:
    season = _caught_up(season_id, mode_id, now)
    if season is not None and _has_spare_indexes(season):
        for head in outbox.heads(list(season.boards.values_list("id", flat=True))):
            repair.repair(head)  # One that is being rebuilt is passed over until the next round.
        _caught_up(season_id, mode_id, now)


@transaction.atomic
def _caught_up(season_id: int, mode_id: int, now: datetime) -> Season | None:
    mode = own_mode(mode_id)
    season = mode.seasons.filter(id=season_id).first()
    if season is not None:
        catch_up(Rulebook(mode, []), season, now)
    return season


def _has_spare_indexes(season: Season) -> bool:
    return not Period.of(season).is_indexed and season.boards.exclude(layouts=[]).exists()


def catch_up(book: Rulebook, season: Season, now: datetime) -> None:
    """Take every step that is due, and note when the next will be. The caller owns the mode."""
    if season.state == SCHEDULED:  # It may have been moved after someone asked to finalize it.
        FinalizeRequest.objects.filter(season=season).delete()
    while (due_at := next_step_at(book, season)) is not None and due_at <= now:
        if season.state == REVIEW:
            FinalizeRequest.objects.get_or_create(season=season, defaults={"actor": audit.SCHEDULE})
            due_at = None
            break
        move_on(book, season, audit.SCHEDULE, since=due_at, now=now)
    season.next_step_at = names.EPOCH if _has_spare_indexes(season) else due_at
    season.save(update_fields=["next_step_at"])


def next_step_at(book: Rulebook, season: Season) -> datetime | None:
    """When the recorded state ends; None if only a person can end it."""
    rules, since = book.rules, season.state_since or names.EPOCH
    if season.state == SCHEDULED:
        return season.starts_at or names.EPOCH
    if season.state == OPEN:
        return season.ends_at
    if season.state == CLOSED and season.ends_at and not season.backfilled:
        return season.ends_at + book.late_window
    if season.state == REVIEW and rules.finalizes_by_itself(season.every):
        return since + timedelta(seconds=rules.review_window_seconds)
    if season.state == FINALIZED:
        return since + timedelta(seconds=rules.archive_after_seconds)
    return None


def move_on(
    book: Rulebook,
    season: Season,
    actor: audit.Actor,
    *,
    since: datetime,
    now: datetime,
    reason: str = "",
) -> None:
    """Record the next state, with its audit entry and its webhook. The caller owns the mode."""
    season.state = STATES[STATES.index(season.state) + 1]
    season.state_since = since
    season.save(update_fields=["state", "state_since"])
    announce_revision(book.mode_id)
    target = f"{book.mode}:{season.slug}"
    audit.record(actor, book.game_id, f"season.{season.state}", target, reason=reason)
    announcements.state_changed(book, season, now)
