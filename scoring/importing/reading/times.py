"""Times as databases, spreadsheets and people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

import msgspec
from dateutil import parser, tz

from boards import names
from foundation.http.problems import invalid
from scoring.importing.options import Fixable
from scoring.importing.reading.convention import FileWideFormat

DMY, MDY, YMD = DATE_ORDERS = ("dmy", "mdy", "ymd")
FIELD = "achievedAt"

_MAX_CHARACTERS = 100
_NUMERIC_DATE = re.compile(
    r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?(?:[T, ]+(.+))?", re.ASCII | re.IGNORECASE
)
_NUMBER = re.compile(r"(\d+)(?:[.,]\d+)?", re.ASCII)
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
# dateutil would read GMT+2 as POSIX does: two hours behind.
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+]\d)")
# This matches a compact date such as 202610311005. As milliseconds, that would be before 2002.
_COMPACT = re.compile(r"(\d{8})(\d{4}|\d{6})", re.ASCII)
_MICROSECONDS_BY_DIGITS = {9: 10**6, 10: 10**6, 13: 10**3, 15: 1, 16: 1}
_SPREADSHEET_DAY_ZERO = datetime.combine(date(1899, 12, 30), time.min)
_UNLIKE_DAYS = [datetime.combine(day, time.min) for day in (date(2000, 1, 1), date(2004, 3, 3))]


class Times:
    def __init__(self, order: str | None, zone: str | None) -> None:
        self._order = FileWideFormat("--date-order", order)
        self._orders = (YMD,) if order == YMD else (DMY, MDY)
        self._zone = zone
        self.assumed_zones: set[str] = set()

    def observe(self, line: int, text: str, mode_zone: str) -> datetime | None:
        """Returns the time only if it is in RFC 3339 form with an offset."""
        moment = _standard(text)
        if moment is not None and moment.tzinfo is not None:
            return moment
        if moment is None:
            readings = self._readings(text)
            self._order.observe(line, FIELD, text, readings)
            moment = next(iter(readings.values()), None)
        if moment is not None and moment.tzinfo is None and self._zone is None:
            self.assumed_zones.add(mode_zone)
            # Without a zone, a time could be in UTC or in the mode's. Usually those are the same.
            if mode_zone != "UTC" and moment.time() != time.min:
                raise Fixable(
                    f"Line {line}: {FIELD} is {text!r}, which has no time zone. Pass --time-zone "
                    f"{mode_zone}, --time-zone UTC, or whichever it is in.",
                    time_zone=mode_zone,
                )
        return None

    def settle(self) -> str | None:
        return self._order.settle()

    def read(self, text: str, mode_zone: str, field: str = FIELD) -> datetime:
        if (moment := _standard(text)) is None:
            if not (readings := self._readings(text)):
                example = "such as 2026-10-31T10:05:00Z"
                raise invalid(field, f"is {text!r}, which is not a date and time, {example}")
            moment = self._order.pick(field, text, readings)
        if moment.tzinfo is None:
            zone = self._zone or mode_zone
            moment = moment.replace(tzinfo=ZoneInfo(zone))
            if (
                moment.time() != time.min
                and moment.utcoffset() != moment.replace(fold=1).utcoffset()
            ):
                how_often = "twice" if tz.datetime_exists(moment) else "never"
                complaint = f"is {text!r}, which clocks in {zone} showed {how_often}"
                raise invalid(field, f"{complaint}. Add its offset from UTC")
        return names.time(field, moment)

    def _readings(self, text: str) -> dict[str, datetime]:
        if len(text) > _MAX_CHARACTERS:
            return {}
        text = _BEFORE_OFFSET.sub("", " ".join(text.split()))
        try:
            if parts := _NUMERIC_DATE.fullmatch(text):
                return self._numeric(parts)
            return dict.fromkeys(DATE_ORDERS, _spelled(text))
        except (ValueError, ArithmeticError):
            return {}

    def _numeric(self, parts: re.Match[str]) -> dict[str, datetime]:
        first, separator, second, third, rest = parts.groups()
        clock = _clock(rest) if rest else time.min
        if len(first) == 4:
            return dict.fromkeys(DATE_ORDERS, datetime.combine(_day(first, second, third), clock))
        arranged = {
            DMY: (third, second, first),
            MDY: (third, first, second),
            YMD: (first, second, third),
        }
        readings = {}
        # With dashes, 24-01-15 is as likely a shortened ISO date as one that ends in its year.
        may_be_iso = separator == "-" and len(first) == len(third) == 2
        for order in DATE_ORDERS if may_be_iso else self._orders:
            with suppress(ValueError):
                readings[order] = datetime.combine(_day(*arranged[order]), clock)
        return readings


def _standard(text: str) -> datetime | None:
    """Reads RFC 3339 with the API's own parser, so that an import and the API always agree."""
    try:
        return msgspec.convert(text, datetime)
    except (msgspec.ValidationError, UnicodeError):
        return None


def _day(year: str, month: str, day: str) -> date:
    century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
    return date(century + int(year), int(month), int(day))


@lru_cache(maxsize=4096)
def _clock(text: str) -> time:
    if ":" not in text and not text.lower().endswith(("am", "pm")):
        raise ValueError(text)
    with suppress(ValueError):
        return time.fromisoformat(text)
    return parser.parse(f"2000-01-01 {text}", tzinfos=_zone).timetz()


def _spelled(text: str) -> datetime:
    """Reads a count of seconds or days, a date with its month in words, or other ISO 8601 forms."""
    if compact := _COMPACT.fullmatch(text):
        if not text.startswith(("19", "20")):
            raise ValueError(text)
        return datetime.fromisoformat("T".join(compact.groups()))
    if number := _NUMBER.fullmatch(text):
        count, digits = Decimal(text.replace(",", ".")), len(number[1])
        if digits == 5:  # A spreadsheet's count of days, which is exact to about a millisecond.
            return _SPREADSHEET_DAY_ZERO + timedelta(milliseconds=round(count * 86_400_000))
        if digits in _MICROSECONDS_BY_DIGITS:
            microseconds = round(count * _MICROSECONDS_BY_DIGITS[digits])
            return names.EPOCH + timedelta(microseconds=microseconds)
    if not _MONTH_NAME.search(text):
        return datetime.fromisoformat(text)
    one, other = (parser.parse(text, default=day, tzinfos=_zone) for day in _UNLIKE_DAYS)
    if one != other:  # dateutil fills in whatever part of the date is missing.
        raise ValueError(text)
    return one


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
    """Refuses abbreviations, since CST and IST, for example, each stand for several zones."""
    if offset_seconds is not None:
        return timezone(timedelta(seconds=offset_seconds)) if offset_seconds else UTC
    if name:
        raise ValueError(name)
    return None
