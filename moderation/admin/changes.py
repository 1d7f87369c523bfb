"""What has happened to a case since a moderator opened it. Row IDs tell, as clocks would not."""

from typing import NamedTuple

from django.db.models import Max

from moderation.cases.reads import ReportAnswer
from moderation.decisions import reads
from moderation.models import Case, Decision, Hold, TopReview

MARK_PATTERN = r"^[0-9]{1,18}(-[0-9]{1,18}){3}$"
MAX_SHOWN = 5


class Changes(NamedTuple):
    decisions: list[reads.DecisionAnswer]
    holds: list[Hold]
    reports: list[ReportAnswer]
    top_reviews: list[TopReview]


def mark(case: Case) -> str:
    lists = (Decision.objects.filter(player_id=case.player_id), case.holds, case.reports)
    newest = [rows.aggregate(last=Max("pk"))["last"] for rows in (*lists, case.top_reviews)]
    return "-".join(str(each or 0) for each in newest)


def since(case: Case, seen: str) -> Changes:
    """Any decision on the player counts, since a ban taken elsewhere also settles this case."""
    decision, hold, report, top_review = map(int, seen.split("-"))
    decisions = Decision.objects.filter(player_id=case.player_id, id__gt=decision)
    reports = case.reports.filter(id__gt=report).select_related("reporter", "event")
    return Changes(
        reads.describe(list(decisions[:MAX_SHOWN])),
        list(case.holds.filter(pk__gt=hold).order_by("-pk")[:MAX_SHOWN]),
        [ReportAnswer.of(each) for each in reports.order_by("-id")[:MAX_SHOWN]],
        list(case.top_reviews.filter(id__gt=top_review).select_related("season")[:MAX_SHOWN]),
    )
