"""The dates and IDs of a repeating schedule's seasons, on the wall clock of its time zone."""

import re
from datetime import UTC, date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from boards.definition.rules import Schedule
from boards.names import END_OF_TIME, EPOCH

ALL_TIME = "all-time"
GENERATED_ID = re.compile(r"(?:\d+[dwm]-)?(\d{4})-(?:W(\d\d)|(\d\d)(?:-(\d\d))?)", re.ASCII)

_BEGINNING = datetime(1, 1, 1, tzinfo=UTC)
_A_MONDAY_AND_FIRST_OF_MONTH = datetime.combine(date(2001, 1, 1), time.min)
_STEPS = {
    "day": (relativedelta(days=1), 1.0, "%Y-%m-%d"),
    "week": (relativedelta(days=7), 7.0, "%G-W%V"),
    "month": (relativedelta(months=1), 30.436875, "%Y-%m"),
}


class SeasonSpan(NamedTuple):
    slug: str
    starts_at: datetime
    ends_at: datetime


class Calendar:
    """Seasons run both ways from the anchor, each starting at the anchor's local time of day."""

    def __init__(self, schedule: Schedule, time_zone: str) -> None:
        self._zone = ZoneInfo(time_zone)
        step, days, self._format = _STEPS[schedule.every]
        self._step = step * schedule.interval
        self._mean_days = days * schedule.interval
        if schedule.interval != 1:
            self._format = f"{schedule.interval}{schedule.every[0]}-%Y-%m-%d"
        self._anchor = (
            schedule.anchor.astimezone(self._zone)
            if schedule.anchor
            else _A_MONDAY_AND_FIRST_OF_MONTH.replace(tzinfo=self._zone)
        )
        # When the schedule's first season starts. The methods below ignore this limit.
        self.starts_at = _BEGINNING
        if schedule.starts_at:
            span = self.containing(schedule.starts_at)
            is_exact = span.starts_at == schedule.starts_at
            self.starts_at = span.starts_at if is_exact else span.ends_at

    def local(self, at: datetime) -> datetime:
        return at.astimezone(self._zone)

    def containing(self, at: datetime) -> SeasonSpan:
        number = int((at - self._anchor).days // self._mean_days)
        while (span := self._span(number)).starts_at > at or span.ends_at <= at:
            number += -1 if span.starts_at > at else 1
        return span

    def named(self, slug: str) -> SeasonSpan | None:
        day = _first_day(slug)
        if day is None or not EPOCH.year <= day.year < END_OF_TIME.year:
            return None
        # The named season starts on or after that day, so it is the one then running or the next.
        first = self.containing(datetime.combine(day, time.min, self._zone).astimezone(UTC))
        spans = (first, self.containing(first.ends_at))
        return next((span for span in spans if span.slug == slug), None)

    def _span(self, number: int) -> SeasonSpan:
        start = self._anchor + self._step * number
        end = self._anchor + self._step * (number + 1)
        return SeasonSpan(start.strftime(self._format), start.astimezone(UTC), end.astimezone(UTC))


def _first_day(slug: str) -> date | None:
    if (parts := GENERATED_ID.fullmatch(slug)) is None:
        return None
    year, week, month, day = parts.groups()
    try:
        if week:
            return date.fromisocalendar(int(year), int(week), 1)
        return date(int(year), int(month), int(day or 1))
    except ValueError:
        return None
