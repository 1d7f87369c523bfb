"""Past seasons that an import fills: kept in `closed` while it runs, and then finalized.

The seasons' rows record how far the import got, so the next run carries on from wherever one was
killed.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from boards import audit, locks, restores
from boards.models import Season
from boards.rules.rulebook import CLOSED, FINAL, REVIEW, TAKING_SCORES, Rulebook, SeasonInfo
from boards.rules.seasons import announce_revision, new_row, own_mode
from foundation.http.problems import Problem
from scoring.accepting.admission import admit
from scoring.accepting.submission import Submission
from scoring.importing.options import Options
from scoring.models import FinalizeRequest
from scoring.seasons import finalize, lifecycle

REASON = "backfill"
# With these refusals the date itself may be the mistake, so the row could belong to any season.
MISDATED = ("achieved_in_future", "no_season", "season_mismatch")


class Backfill:
    def __init__(self, rulebook: Rulebook, options: Options) -> None:
        self._rulebook = rulebook
        self._skips_closed_seasons = options.skip_closed_seasons
        self._past_seasons_seen: set[str] = set()
        self._opened: set[str] = set()
        self._can_take: dict[str, bool] = {}
        self._prepared: set[tuple[str, ...]] = set()
        self._incomplete: set[str] = set()
        self.any_may_be_incomplete = False

    def to_open(self, submissions: Iterable[Submission]) -> Iterator[str]:
        """Yields, once each, the past seasons that must be opened to accept these rows."""
        for submission in submissions:
            if submission.achieved_at is None:
                continue
            seasons = self._rulebook.seasons_at(submission.achieved_at)
            slugs = tuple([season.slug for season in seasons])
            if slugs in self._prepared:
                continue
            past = [season for season in seasons if self._is_past(self._rulebook, season)]
            self._past_seasons_seen.update(season.slug for season in past)
            closed = {season.slug for season in seasons if not self._takes_rows(season)}
            if not past or (closed and not self._skips_closed_seasons):
                self._prepared.add(slugs)
            elif submission.season not in closed and self._is_otherwise_sound(submission):
                self._prepared.add(slugs)
                for season in past:
                    if season.slug not in closed and season.slug not in self._opened:
                        self._opened.add(season.slug)
                        yield season.slug

    def note_refusal(self, at: datetime | None, problem: Problem) -> None:
        if at is None or problem.code in MISDATED:
            self.any_may_be_incomplete = True
        else:
            self._incomplete.update(season.slug for season in self._rulebook.seasons_at(at))

    def unfinished(self) -> list[Season]:
        mine = self._rows().filter(slug__in=self._past_seasons_seen, backfilled=True)
        return list(mine.filter(state__in=[CLOSED, REVIEW]).order_by("ends_at", "id"))

    def may_lack_rows(self, season: Season) -> bool:
        return self.any_may_be_incomplete or season.slug in self._incomplete

    def finish(self, season: Season) -> bool:
        """Returns whether it is now final. If an event is stuck, a worker finalizes it later."""
        self._request_results(season.id)
        with locks.wait_for_job(locks.Job.FINALIZE, season.id):
            finalize.finalize(season.id, timezone.now)
        return self._rows().filter(id=season.id, state__in=FINAL).exists()

    def _rows(self) -> QuerySet[Season]:
        return Season.objects.filter(mode_id=self._rulebook.mode_id)

    def _is_past(self, rulebook: Rulebook, season: SeasonInfo) -> bool:
        """A season within its late window is not yet past, and takes rows as it takes any score."""
        now = timezone.now()
        has_ended = season.ends_at is not None and season.ends_at <= now
        return has_ended and (
            season.is_backfilling or rulebook.state(season, now) not in TAKING_SCORES
        )

    def _takes_rows(self, season: SeasonInfo) -> bool:
        """Whether the season takes rows now, or would once this import has opened it."""
        if season.slug not in self._can_take:
            if self._is_past(self._rulebook, season):
                row = self._rows().filter(slug=season.slug).first()
                takes = row is None or _may_open(row)
            else:
                takes = self._rulebook.state(season, timezone.now()) in TAKING_SCORES
            self._can_take[season.slug] = takes
        return self._can_take[season.slug]

    def _is_otherwise_sound(self, submission: Submission) -> bool:
        try:
            admit(submission, self._rulebook, timezone.now(), backfill=True)
        except Problem as problem:
            return problem.code == "season_closed"
        return True

    def open(self, slug: str) -> None:
        named = self._rows().filter(slug=slug)
        known = named.first()
        if known and SeasonInfo.of(known).is_backfilling:
            return
        restores.refuse_during_hold("No past season is filled")
        season_id = known.id if known else 0
        with locks.wait_for_job(locks.Job.FINALIZE, season_id), transaction.atomic():
            mode = own_mode(self._rulebook.mode_id)
            rulebook = Rulebook(mode, [])
            season = named.first()
            if season is None and (generated := rulebook.generated(slug)):
                season = new_row(mode, generated)
            if season is None or not self._is_past(rulebook, SeasonInfo.of(season)):
                return
            if not _may_open(season):
                return
            season.backfilled, season.state, season.state_since = True, CLOSED, timezone.now()
            season.asked_state, season.next_step_at, season.is_sealed = "", None, False
            season.has_standings = True
            season.save()
            FinalizeRequest.objects.filter(season=season).delete()
            announce_revision(mode.id)
            audit.record_of_season(audit.COMMAND_LINE, season, "season.backfill")

    @transaction.atomic
    def _request_results(self, season_id: int) -> None:
        mode = own_mode(self._rulebook.mode_id)
        season = mode.seasons.filter(id=season_id, state__in=[CLOSED, REVIEW]).first()
        if season is None:
            return
        if season.state == CLOSED:
            now = timezone.now()
            lifecycle.move_on(season, audit.COMMAND_LINE, since=now, now=now, reason=REASON)
        # A season that was once finalized empty must not inherit that revision's reward tiers.
        request = {"actor": audit.COMMAND_LINE, "reason": REASON, "use_current_rewards": True}
        FinalizeRequest.objects.update_or_create(season=season, defaults=request)


def _may_open(season: Season) -> bool:
    return not season.has_scores or (season.backfilled and not season.is_sealed)
