"""What waits for a moderator, for the home page."""

from typing import Any

from django.db.models import F, Min
from django.http import HttpRequest

from boards.screen_kit import staff
from scoring.event_log.statuses import REJECTED, UNDER_REVIEW
from scoring.models import Case, CaseState, Hold, Outcome

MAX_COUNTED = 1_000


def open_cases(request: HttpRequest) -> dict[str, Any] | None:
    cases = staff.visible(request, Case.objects.filter(state=CaseState.OPEN), "game")
    if not (count := cases[:MAX_COUNTED].count()):
        return None
    return {
        "count": count,
        "urgent_count": cases.filter(is_urgent=True)[:MAX_COUNTED].count(),
        "max_counted": MAX_COUNTED,
        "oldest_hold": _oldest_hold(request),
    }


def _oldest_hold(request: HttpRequest) -> Hold | None:
    # The exclusion and the "+ 0" make the planner use the index that leaves out rejected events.
    held = Outcome.objects.exclude(status=REJECTED).filter(status=UNDER_REVIEW)
    oldest = staff.visible(request, held, "mode__game").aggregate(id=Min(F("event_id") + 0))
    return Hold.objects.filter(event_id=oldest["id"] or 0).first()
