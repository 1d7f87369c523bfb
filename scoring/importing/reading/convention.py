"""Works out a format that holds for a whole file, such as its decimal mark or order of dates.

One value may fit several formats, as 01/02/2024 does, so other values must prove which is meant.
"""

from collections.abc import Mapping
from typing import TypeVar

from foundation.http.problems import invalid
from scoring.importing.options import Fixable

Value = TypeVar("Value")

# A typing mistake can look like proof of a format. So two different values must prove a format, and
# there must be one proving value for each this many ambiguous values.
DOUBTS_PER_PROOF = 20


class FileWideFormat:
    """A value's `readings` map each format that the value fits to what it would mean."""

    def __init__(self, option: str, chosen: str | None) -> None:
        self._option = option
        self._chosen = chosen
        self._proofs: dict[str, str] = {}
        self._first_proof = ""
        self._proof_count = self._doubt_count = 0
        self._has_second_proof = False
        self._first_doubt: str | None = None
        self._likeliest = ""

    def observe(self, line: int, field: str, text: str, readings: Mapping[str, object]) -> None:
        """List the likelier `readings` first."""
        if len(readings) == 1:
            (choice,) = readings
            if choice not in self._proofs:
                self._proofs[choice] = f"line {line}, where {field} is {text!r}"
            self._first_proof = self._first_proof or text
            self._has_second_proof |= text != self._first_proof
            self._proof_count += 1
        elif len(set(readings.values())) > 1:
            self._doubt_count += 1
            if self._first_doubt is None:
                self._first_doubt = f"Line {line}: {field} {self._doubt(text, readings)}."
                self._likeliest = next(iter(readings))

    def settle(self) -> str | None:
        """Call it after observing every value. Returns a notice of any format that was inferred."""
        is_enough = (
            self._has_second_proof and self._proof_count * DOUBTS_PER_PROOF >= self._doubt_count
        )
        if self._chosen is None and len(self._proofs) == 1 and (is_enough or not self._doubt_count):
            ((self._chosen, proof),) = self._proofs.items()
            return f"The file is read as {self._option} {self._chosen}, going by {proof}."
        if self._chosen is None and self._first_doubt:
            name = self._option.removeprefix("--").replace("-", "_")
            raise Fixable(self._first_doubt, **{name: next(iter(self._proofs), self._likeliest)})
        return None

    def pick(self, field: str, text: str, readings: Mapping[str, Value]) -> Value:
        if self._chosen is not None and self._chosen in readings:
            return readings[self._chosen]
        if self._chosen is not None:
            raise invalid(field, f"is {text!r}, which does not fit {self._option} {self._chosen}")
        value, *others = set(readings.values())
        if others:
            raise invalid(field, self._doubt(text, readings))
        return value

    def _doubt(self, text: str, readings: Mapping[str, object]) -> str:
        fixes = (f"{self._option} {choice} for {value}" for choice, value in readings.items())
        return (
            f"is {text!r}, and the file does not settle what that means. Pass {' or '.join(fixes)}"
        )
