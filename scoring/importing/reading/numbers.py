"""Numbers with a decimal comma or grouped digits, respelled as the API takes them."""

import re

from boards.ranking import scores
from foundation.http.problems import Problem, invalid
from scoring.importing.options import Fixable
from scoring.importing.reading.convention import FileWideFormat

POINT, COMMA = DECIMAL_MARKS = ("point", "comma")

_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _pattern(mark: str, grouper: str) -> re.Pattern[str]:
    group = f"[{grouper}{_SPACERS}]"
    # Digits come in groups of three or, as in India, in groups of two before the last three.
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}|\d*"
    return re.compile(
        rf"([-+]?)(?=[{mark}]?\d)({whole})(?:[{mark}](\d*))?([eE][-+]?\d+)?", re.ASCII
    )


_PATTERNS = {POINT: _pattern(".", ","), COMMA: _pattern(",", ".")}


class Numbers:
    def __init__(self, decimal: str | None, *, rounds: bool) -> None:
        self._mark = FileWideFormat("--decimal", decimal)
        self._rounds = rounds
        self._assumed: tuple[int, str, str] | None = None
        self._has_commas = False
        self._unfit_mark: str | None = None

    def observe(self, line: int, field: str, text: str, decimals: int, expects_point: bool) -> None:
        """With `expects_point`, 1.234 is not in doubt unless the file has decimal commas."""
        readings = _readings(text)
        if len(readings) == 1:
            ((mark, reading),) = readings.items()
            if not (self._rounds or _fits(reading, decimals)):
                self._unfit_mark = mark  # This may be a typo, so it proves no decimal mark.
                return
        elif readings and not _fits(readings[POINT], decimals):
            readings = {COMMA: readings[COMMA], POINT: readings[POINT]}
        self._has_commas |= "," in text
        if expects_point and "," not in text and len(set(readings.values())) > 1:
            self._assumed = self._assumed or (line, field, text)
        else:
            self._mark.observe(line, field, text, readings)

    def observe_duration(self, line: int, field: str, text: str) -> None:
        """In 1:23.456 the mark can only be the decimal one."""
        if ("." in text) != ("," in text):
            self._mark.observe(line, field, text, {POINT if "." in text else COMMA: text})

    def settle(self) -> str | None:
        if self._assumed:
            readings = _readings(self._assumed[-1])
            if not self._has_commas:
                del readings[COMMA]
            self._mark.observe(*self._assumed, readings)
        try:
            return self._mark.settle()
        except Fixable as doubt:
            if self._unfit_mark:
                doubt.fix = {"decimal": self._unfit_mark}
            raise

    def read(self, field: str, text: str) -> int | str:
        if text.isdecimal() and len(text) < 20:
            return int(text)
        if not (readings := _readings(text)):
            raise invalid(field, f"is {text!r}, which is not a number")
        return self._mark.pick(field, text, readings)


def _fits(reading: str, decimals: int) -> bool:
    try:
        scores.to_units("", scores.parse("", reading), decimals)
    except Problem:
        return False
    return True


def _readings(text: str) -> dict[str, str]:
    text = text.strip().replace("\u2212", "-")
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if parts := pattern.fullmatch(text):
            sign, whole, fraction, exponent = parts.groups("")
            digits = "".join(filter(str.isdigit, whole))
            readings[mark] = f"{sign}{digits}{'.' if fraction else ''}{fraction}{exponent}"
    return readings
