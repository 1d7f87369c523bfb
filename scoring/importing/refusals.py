"""Tells the user of refused rows, and sums up those that are alike."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from foundation.http.problems import Problem, printable
from scoring.importing.options import Fix, Fixable

MAX_SHOWN_OF_A_KIND = 10
MAX_KINDS = 50

_VALUES = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\d[\w.:+-]*""")


@dataclass
class _Kind:
    first: str  # The first such refusal, as it was shown.
    field: str | None
    count: int = 0


class Refusals:
    def __init__(self, say: Callable[[str], None], *, shows_all: bool = False) -> None:
        self._say = say
        self._shows_all = shows_all
        self._kinds: dict[tuple[str, str | None, str], _Kind] = {}
        self.count = 0
        # Each value is the first refusal that a fix would overcome, and that fix.
        self.fixes: dict[tuple[str, ...], tuple[str, Fix]] = {}

    def add(self, line: int, problem: Problem) -> None:
        shown = f"line {line}: {printable(problem.detail)}"
        wording = _VALUES.sub("", problem.detail[:500]) if problem.code == "invalid_request" else ""
        key = problem.code, problem.field, wording
        if key not in self._kinds and len(self._kinds) >= MAX_KINDS:
            key = "", None, ""
        kind = self._kinds.setdefault(key, _Kind(shown, problem.field))
        kind.count += 1
        self.count += 1
        if self._shows_all or kind.count <= MAX_SHOWN_OF_A_KIND:
            self._say(shown)
        if isinstance(problem, Fixable) and problem.fix:
            self.fixes.setdefault(tuple(problem.fix), (shown, problem.fix))

    def first_by_field(self) -> dict[str, str]:
        return {kind.field: kind.first for kind in reversed(self._kinds.values()) if kind.field}

    def sum_up(self) -> None:
        for kind in self._kinds.values():
            if not self._shows_all and (hidden := kind.count - MAX_SHOWN_OF_A_KIND) > 0:
                line = kind.first.partition(":")[0]
                self._say(f"{hidden:,} more rows are refused like {line}. Pass -v 2 to list them.")
