"""Cases as the API shows them."""

from datetime import datetime

import msgspec
from django.db.models import Count, Exists, F, IntegerField, Model, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from foundation.http import paging
from foundation.http.shapes import Shape
from moderation.cases.desk import claimant
from scoring.applying.failures import APPLY_FAILED
from scoring.event_log import decisions, events
from scoring.event_log.decisions import DecisionAnswer
from scoring.event_log.statuses import UNDER_REVIEW
from scoring.models import Case, Decision, Hold, Outcome, Report, TopReview

MAX_LISTED = 100


class CaseSummary(Shape):
    case_id: int
    state: str
    player_id: str | None
    mode_id: str | None
    version: int
    urgent: bool
    opened_at: datetime
    closed_at: datetime | None
    claimed_by: str | None
    held_count: int
    report_count: int
    review_top: bool


class HoldAnswer(Shape):
    event_id: str | None
    reason: str
    value: str | None
    limit: str | None
    event: events.EventAnswer


class ReportAnswer(Shape):
    report_id: int
    case_id: int
    reporter_id: str | None
    event_id: str | None
    reason: str | None
    created_at: datetime

    @classmethod
    def of(cls, report: Report) -> "ReportAnswer":
        reporter = report.reporter.external_id if report.reporter else None
        event_id = report.event.external_id if report.event else None
        return cls(report.id, report.case_id, reporter, event_id, report.reason, report.created_at)


class TopReviewAnswer(Shape):
    season_id: str
    rank: int


class NoteAnswer(Shape):
    author: str
    text: str
    created_at: datetime


class CaseAnswer(CaseSummary):
    """Each list holds at most 100: the holds that are pending first, and otherwise the latest."""

    holds: list[HoldAnswer]
    reports: list[ReportAnswer]
    top_reviews: list[TopReviewAnswer]
    notes: list[NoteAnswer]
    decisions: list[DecisionAnswer]

    def without_reporters(self) -> "CaseAnswer":
        """A report's own words, or a moderator's note, can also give its reporter away."""
        reports = [
            msgspec.structs.replace(report, reporter_id=None, reason=None)
            for report in self.reports
        ]
        return msgspec.structs.replace(self, reports=reports, notes=[])


class CasesAnswer(Shape):
    cases: list[CaseSummary]
    next_cursor: str | None


def is_pending() -> Exists:
    return Exists(Outcome.objects.filter(event_id=OuterRef("event_id"), status=UNDER_REVIEW))


def queue(cases: QuerySet[Case], cursor: str = "") -> QuerySet[Case]:
    """The urgent first, then the oldest. Only the order and the cursor: see `summaries`."""
    ordered = cases.order_by(F("is_urgent").desc(nulls_last=True), "id")
    if not cursor:
        return ordered
    group, last = cursor[:1], cursor[1:]
    later_groups = {
        "u": Q(is_urgent=False) | Q(is_urgent=None),
        "n": Q(is_urgent=None),
        "w": Q(pk=None),
    }
    if group not in later_groups:
        raise paging.foreign_cursor()
    same_group = Q(
        is_urgent={"u": True, "n": False, "w": None}[group], id__gt=paging.number_in(last)
    )
    return ordered.filter(same_group | later_groups[group])


def cursor_after(case: Case) -> str:
    return {True: "u", False: "n", None: "w"}[case.is_urgent] + str(case.id)


def summaries(cases: list[Case], now: datetime) -> list[CaseSummary]:
    def count(rows: QuerySet[Model]) -> Coalesce:
        own = rows.filter(case=OuterRef("id")).values("case").annotate(count=Count("*"))
        return Coalesce(Subquery(own.values("count"), output_field=IntegerField()), 0)

    extras = Case.objects.filter(id__in=[case.id for case in cases]).values_list(
        "id",
        "player__external_id",
        "mode__slug",
        count(Hold.objects.filter(is_pending())),
        count(Report.objects.all()),
        Exists(TopReview.objects.filter(case=OuterRef("id"))),
    )
    found = {row[0]: row[1:] for row in extras}
    return [
        CaseSummary(
            case.id,
            case.state,
            player_id,
            mode,
            case.version,
            bool(case.is_urgent),
            case.opened_at,
            case.closed_at,
            claimant(case, now),
            held,
            reports,
            review_top,
        )
        for case in cases
        if case.id in found
        for player_id, mode, held, reports, review_top in [found[case.id]]
    ]


def page(cases: QuerySet[Case], cursor: str, limit: int, now: datetime) -> CasesAnswer:
    rows = list(queue(cases, cursor)[: limit + 1])
    return CasesAnswer(
        summaries(rows[:limit], now), cursor_after(rows[limit - 1]) if rows[limit:] else None
    )


def describe(
    game: str, case: Case, now: datetime, most: int | None = MAX_LISTED, *, for_staff: bool = False
) -> CaseAnswer:
    """Only staff are told the kind of error that an event met."""
    holds = list(case.holds.alias(pending=is_pending()).order_by("-pending", "-event_id")[:most])
    described = events.describe(game, [hold.event_id for hold in holds])
    reports = case.reports.select_related("reporter", "event").order_by("-id")[:most]
    (summary,) = summaries([case], now)
    return CaseAnswer(
        **msgspec.structs.asdict(summary),
        holds=[
            HoldAnswer(event.event_id, hold.reason, value, hold.limit, event)
            for hold, event in zip(holds, described, strict=False)
            for value in [hold.value if for_staff or hold.reason != APPLY_FAILED else None]
        ],
        reports=[ReportAnswer.of(report) for report in reports],
        top_reviews=[
            TopReviewAnswer(*row) for row in case.top_reviews.values_list("season__slug", "rank")
        ],
        notes=[
            NoteAnswer(note.author, note.text, note.created_at)
            for note in case.notes.reverse()[:most]
        ],
        decisions=decisions.describe(list(Decision.objects.filter(case=case)[:most])),
    )
