"""How a mode's numbers are written on pages. The API always answers with the numbers themselves."""

from collections.abc import Collection
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from boards import names
from foundation.http.problems import invalid
from foundation.http.shapes import Shape

Affix = Annotated[str, Meta(max_length=16)]


class NumberFormat(Shape, omit_defaults=True):
    """A `time` reads 1:23.456, and a `duration` 1m 23.456s. Both need the number's `unit`."""

    style: Literal["number", "time", "duration"] = "number"
    unit: Literal["seconds", "milliseconds"] | None = None
    prefix: Affix = ""
    suffix: Affix = ""


class Display(Shape, omit_defaults=True):
    """How pages write the score and the tiebreaks. `tiebreaks` is keyed by tiebreak name."""

    score: NumberFormat = msgspec.field(default_factory=NumberFormat)
    tiebreaks: dict[str, NumberFormat] = {}

    def of_tiebreak(self, name: str) -> NumberFormat:
        return self.tiebreaks.get(name) or NumberFormat()


def check(display: Display, tiebreaks: Collection[str]) -> None:
    _check_format("display.score", display.score)
    for name, chosen in display.tiebreaks.items():
        if names.slug("display.tiebreaks", name) not in tiebreaks:
            raise invalid("display.tiebreaks", f"names {name}, which is not one of the tiebreaks")
        _check_format(f"display.tiebreaks.{name}", chosen)


def _check_format(field: str, chosen: NumberFormat) -> None:
    if chosen.style == "number" and chosen.unit:
        raise invalid(f"{field}.unit", "is for the styles time and duration; set one, or a suffix")
    if chosen.style != "number" and not chosen.unit:
        raise invalid(f"{field}.unit", f"is needed for a {chosen.style}: seconds or milliseconds")
    names.display_name(f"{field}.prefix", chosen.prefix)
    names.display_name(f"{field}.suffix", chosen.suffix)
