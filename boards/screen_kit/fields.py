"""Form fields for IDs, reasons, confirmations, lengths of time and a mode's wall clock."""

import re
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.validators import MaxValueValidator

from boards.definition.rules import MAX_WINDOW_SECONDS
from boards.names import END_OF_TIME, EPOCH

TIME_UNITS = [(86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds")]


class IdListField(forms.CharField):
    """IDs separated by commas. One with a space inside is refused, since it could be two."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        ids = [each for part in super().clean(value).split(",") if (each := part.strip())]
        if spaced := next((each for each in ids if re.search(r"\s", each)), None):
            words = spaced.split()
            raise forms.ValidationError(
                f"“{spaced}” has a space, which an ID cannot have. Write {'_'.join(words)} if it "
                f"is one, or {', '.join(words)} if they are {len(words)}."
            )
        return ids


class ReasonField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 2})
        super().__init__(widget=widget, help_text="It is kept in the audit trail.", **options)


class ConfirmationField(forms.CharField):
    """Guards an action that cannot be undone: the user must type the ID of its target."""

    def __init__(self, expected: str) -> None:
        widget = forms.TextInput({"autocomplete": "off", "autocapitalize": "off"})
        super().__init__(label=f"Type {expected} to confirm", widget=widget)
        self._expected = expected

    def validate(self, value: str) -> None:
        if value != self._expected:
            raise forms.ValidationError(f"Type {self._expected} exactly, to confirm.")


class _AmountAndUnit(forms.MultiWidget):
    def __init__(self) -> None:
        amount = forms.NumberInput({"min": 0, "aria-label": "Amount"})
        super().__init__([amount, forms.Select({"aria-label": "Unit"}, TIME_UNITS)])

    def decompress(self, value: int | None) -> list[int | None]:
        unit = next(unit for unit, _ in TIME_UNITS if (value or 0) % unit == 0)
        return [None if value is None else value // unit, unit]


class SecondsField(forms.MultiValueField):
    def __init__(self, **options: Any) -> None:
        parts = [
            forms.IntegerField(min_value=0),
            forms.TypedChoiceField(choices=TIME_UNITS, coerce=int),
        ]
        longest = MaxValueValidator(MAX_WINDOW_SECONDS, "Enter 10 years or less.")
        super().__init__(parts, widget=_AmountAndUnit, validators=[longest], **options)

    def compress(self, data_list: list[int]) -> int:
        amount, unit = data_list
        return amount * unit


class WallClockField(forms.CharField):
    """A date and time with no zone. `instant` places it in one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(widget=forms.TextInput({"type": "datetime-local", "step": 1}), **options)

    def clean(self, value: Any) -> datetime | None:
        if not (text := super().clean(value)):
            return None
        try:
            reading = datetime.fromisoformat(text)
        except ValueError:
            reading = None
        if reading is None or reading.tzinfo or not EPOCH.year <= reading.year < END_OF_TIME.year:
            raise forms.ValidationError(
                f"Enter a date and time such as 2030-01-31 18:00, from {EPOCH.year} on."
            )
        return reading


def wall_clock(at: datetime | None, time_zone: str) -> str:
    """Formats the time as a browser sends it back: to the second, omitting seconds that are 0."""
    if at is None:
        return ""
    return f"{at.astimezone(ZoneInfo(time_zone)):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")


def instant(reading: datetime | None, time_zone: str, stored: datetime | None) -> datetime | None:
    """An unedited field keeps the stored time, with the fractions that it does not show."""
    if reading is None:
        return None
    zone = ZoneInfo(time_zone)
    if stored and reading == datetime.fromisoformat(wall_clock(stored, time_zone)):
        return stored
    at = reading.replace(tzinfo=zone).astimezone(UTC)
    if at.astimezone(zone).replace(tzinfo=None) != reading:
        raise forms.ValidationError(f"The clocks in {time_zone} skip this time. Choose another.")
    return at
