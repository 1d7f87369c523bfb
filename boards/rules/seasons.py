"""Making seasons' rows: a manager's own, and those that the schedules open."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.db.models import F
from msgspec import Meta
from msgspec.structs import replace

from boards import audit, locks, names
from boards.models import Mode, Season
from boards.rules import earlier_scores
from boards.rules.calendar import ALL_TIME, GENERATED_ID
from boards.rules.rulebook import (
    ALIASES,
    OPEN,
    SCHEDULED,
    TAKING_SCORES,
    Period,
    Rulebook,
    rulebook_of,
)
from leaderboard_site.http.problems import Problem, invalid
from leaderboard_site.http.shapes import Shape
from leaderboard_site.stores.postgres import Statements

sql = Statements(__file__)

MAX_ATTEMPTS = 1_000_000
# The fields that make a season a tournament, by their names in the API.
TERMS = {"maxAttempts": "max_attempts", "requiresEntry": "requires_entry"}


class SeasonDates(Shape):
    """`maxAttempts` or `requiresEntry` makes it a tournament. Left out, they stay as they are."""

    starts_at: names.Time
    ends_at: names.Time | None = None
    max_attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] | None = None
    requires_entry: bool = False


def own_mode(mode_id: int) -> Mode:
    """Lock the mode for a change, and read it as it is then."""
    locks.own_mode(mode_id)
    mode = Mode.objects.select_related("game").filter(id=mode_id).first()
    if mode is None:
        raise Problem("not_found", "The mode has been deleted.")
    return mode


def announce_revision(mode_id: int) -> None:
    """Make whoever accepts an event next read the mode's seasons again."""
    Mode.objects.filter(id=mode_id).update(revision=F("revision") + 1)


@transaction.atomic
def save_season(
    actor: audit.Actor,
    mode_id: int,
    slug: str,
    dates: SeasonDates,
    now: datetime,
    kept: Collection[str] = (),
) -> tuple[Season, bool]:
    """Create or move a season of the manual schedule, and say whether it was created.

    The `kept` terms stay as they are, whatever `dates` has for them.
    """
    mode = own_mode(mode_id)
    book = rulebook_of(mode)
    if present := book.stored.get(slug):
        dates = replace(dates, **{term: getattr(present, term) for term in kept})
    wanted = _checked(book, slug, dates)
    if present:
        _change_terms(actor, book, present, wanted, now)
    if present and (present.starts_at, present.ends_at) == (wanted.starts_at, wanted.ends_at):
        return mode.seasons.get(slug=slug), False
    if present:
        _check_move(book, present, wanted, now)
    refuse_overlap(book, wanted)
    earlier_scores.check_season(book, present, wanted, now)
    running = present and present.recorded_state == OPEN and wanted.contains(now)
    season, created = mode.seasons.update_or_create(
        slug=slug,
        defaults={
            "every": "manual",
            "starts_at": wanted.starts_at,
            "ends_at": wanted.ends_at,
            **_terms(wanted),
            "state": OPEN if running else SCHEDULED,
            "asked_state": "",
            "reviewed_count": -1,
            "backfilled": False,
            "next_step_at": names.EPOCH,
        },
    )
    announce_revision(mode_id)
    action = "season.create" if created else "season.update"
    audit.record(actor, mode.game_id, action, f"{mode.slug}:{slug}", dates=dates)
    return season, created


def _checked(book: Rulebook, slug: str, dates: SeasonDates) -> Period:
    names.slug("seasonId", slug)
    if slug in ALIASES or slug == ALL_TIME or GENERATED_ID.fullmatch(slug):
        raise invalid("seasonId", "looks like a generated ID or an alias; choose one such as S7")
    if book.rules.schedule("manual") is None:
        detail = f'{book} has no manual schedule. Add {{"every": "manual"}} to its schedules.'
        raise Problem("state_conflict", detail)
    starts_at = names.time("startsAt", dates.starts_at)
    ends_at = dates.ends_at and names.time("endsAt", dates.ends_at)
    if ends_at is not None and ends_at <= starts_at:
        raise invalid("endsAt", "must be later than startsAt")
    return Period(slug, "manual", starts_at, ends_at, **_terms(dates))


def _terms(season: Period | SeasonDates) -> dict[str, Any]:
    return {term: getattr(season, term) for term in TERMS.values()}


def _change_terms(
    actor: audit.Actor, book: Rulebook, present: Period, wanted: Period, now: datetime
) -> None:
    """They hold for events from now on. Attempts are counted only while it is a tournament."""
    if _terms(present) == _terms(wanted):
        return
    if book.state(present, now) not in TAKING_SCORES and (present.has_scores or present.is_sealed):
        detail = f"{present.slug} takes no more scores, so its attempts and entry cannot change."
        raise Problem("state_conflict", detail)
    if present.has_scores and not present.is_tournament:
        detail = f"{present.slug} has scores that spent no attempts. Make a new season."
        field = "requiresEntry" if wanted.requires_entry else "maxAttempts"
        raise Problem("state_conflict", detail, field=field)
    Season.objects.filter(id=present.id or 0).update(**_terms(wanted))
    announce_revision(book.mode_id)
    terms = {name: getattr(wanted, term) for name, term in TERMS.items()}
    audit.record(actor, book.game_id, "season.update", f"{book.mode}:{present.slug}", terms=terms)


def _check_move(book: Rulebook, present: Period, wanted: Period, now: datetime) -> None:
    """With scores, only the end of a running season may move, and not past any of them."""
    if present.is_sealed:
        raise Problem("state_conflict", f"{present.slug} is final, and cannot move.")
    if not present.has_scores:
        return
    if book.state(present, now) not in (SCHEDULED, OPEN):
        raise Problem("state_conflict", f"{present.slug} has ended with scores, and cannot move.")
    if wanted.starts_at != present.starts_at:
        detail = f"{present.slug} has scores, so its start cannot move."
        raise Problem("state_conflict", detail, field="startsAt")
    shortened = wanted.ends_at and (present.ends_at is None or wanted.ends_at < present.ends_at)
    if shortened and wanted.ends_at and book.hold and book.hold.starts_at <= wanted.ends_at:
        # It may have been closed after the backup, and must get that end back.
        latest = latest_achieved(book.mode_id, present.slug, wanted.ends_at)
        if latest and latest >= wanted.ends_at:
            detail = f"{present.slug} has a score from {latest.isoformat()}, so must end after it."
            raise Problem("state_conflict", detail, field="endsAt")
    elif shortened and not wanted.contains(now + names.MAX_CLOCK_SKEW):
        detail = f"{present.slug} has scores, so its new end must be over 5 minutes from now."
        raise Problem("state_conflict", detail, field="endsAt")


def latest_achieved(mode_id: int, slug: str, near: datetime) -> datetime | None:
    """The date of the season's latest event, if that could be after `near`."""
    since = near - names.MAX_CLOCK_SKEW
    latest: datetime | None = sql("latest_achieved", mode=mode_id, season=slug, since=since)[0][0]
    return latest


def refuse_overlap(book: Rulebook, season: Period) -> None:
    for other in book.manual_seasons:
        later_start = max(season.starts_at or names.EPOCH, other.starts_at or names.EPOCH)
        if (
            other.slug != season.slug
            and season.contains(later_start)
            and other.contains(later_start)
        ):
            detail = f"{season.slug} would overlap the season {other.slug}. Change either's dates."
            raise Problem("state_conflict", detail)


def open_seasons(mode: Mode, now: datetime, *, since: datetime | None = None) -> None:
    """Make rows for the generated seasons from `since` to now. The caller owns the mode."""
    book = rulebook_of(mode)
    at: datetime | None = since or now
    while at is not None and at <= now:
        seasons = [season for season in book.seasons_at(at) if season.every != "manual"]
        Season.objects.bulk_create(
            [new_row(mode, each) for each in seasons if each.id is None], ignore_conflicts=True
        )
        turns = [season.ends_at for season in seasons if season.ends_at]
        turns += [each.starts_at for each in book.calendars.values() if each.starts_at > at]
        at = min(turns, default=None)
    Mode.objects.filter(id=mode.id).update(next_opening_at=at)


def new_row(mode: Mode, season: Period) -> Season:
    return Season(
        mode=mode,
        slug=season.slug,
        every=season.every,
        starts_at=season.starts_at,
        ends_at=season.ends_at,
    )
