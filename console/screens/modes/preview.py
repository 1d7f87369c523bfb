"""The seasons that the form's schedules would give, worked out by the real calendar."""

from datetime import datetime
from typing import NamedTuple

from boards.definition.rules import Rules
from boards.rules import validation
from boards.rules.calendar import Calendar, Span
from console.screens.modes.schedules_form import SCHEDULE_KINDS, ScheduleKind, SchedulesForm

SEASONS_SHOWN = 3


class ScheduleSeasons(NamedTuple):
    kind: ScheduleKind
    seasons: list[Span]


class Preview(NamedTuple):
    time_zone: str
    schedules: list[ScheduleSeasons]
    now: datetime


def of_rules(rules: Rules, now: datetime) -> Preview:
    schedules = []
    for schedule in rules.schedules:
        seasons: list[Span] = []
        if schedule.repeats:
            calendar = Calendar(schedule, rules.time_zone)
            first = max(now, calendar.starts_at)
            for _ in range(SEASONS_SHOWN):
                seasons.append(calendar.containing(seasons[-1].ends_at if seasons else first))
        schedules.append(ScheduleSeasons(SCHEDULE_KINDS[schedule.every], seasons))
    return Preview(rules.time_zone, schedules, now)


def of_form(form: SchedulesForm, stored: dict[str, object], now: datetime) -> Preview | None:
    """None if the schedules are at fault, which leaves the errors on the form."""
    if not form.is_bound:
        return of_rules(validation.revise(stored, {}), now)
    if form.is_valid():
        with form.showing_problems():
            return of_rules(validation.revise(stored, form.changes()), now)
    return None
