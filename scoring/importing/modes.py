"""The modes that one import fills."""

import functools
import re
import unicodedata
from typing import Any, NamedTuple

import msgspec

from boards import names
from boards.definition.rules import Rules, to_json
from boards.models import Game, Mode
from boards.rules import validation
from boards.rules.rulebook import Rulebook, load_rulebook
from foundation.http.problems import Problem

_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]+")


class TargetMode(NamedTuple):
    mode: str
    rules: Rules


class Modes:
    """The game's modes, and the planned ones that the file defines and the import will create."""

    def __init__(self, game: Game, only: str | None) -> None:
        self.game = game
        self.targets: dict[str, TargetMode] = {}
        self._by_lower_case: dict[str, str] = {}
        self._labels: dict[str, str] = {}  # How the file writes each mode's ID.
        self.planned: dict[str, dict[str, Any]] = {}
        rows = game.modes.all() if only is None else game.modes.filter(slug=only)
        shared: dict[str, Rules] = {}  # A game's thousands of levels have much the same rules.
        for mode, rules in rows.values_list("slug", "rules").iterator():
            alike = repr(rules | {"title": ""})
            if alike not in shared:
                shared[alike] = msgspec.convert(rules, Rules)
            self._add(TargetMode(mode, shared[alike]))
        self.distinct_rules = list(shared.values())
        if only is not None and not self.targets:
            raise Problem("unknown_mode", f"The game {game.slug} has no mode {only}.")
        self.only = None if only is None else self.targets[only]

    def find(self, label: str) -> TargetMode:
        """Finds `luigi-raceway` for `Luigi Raceway`. Two labels may not stand for one mode."""
        mode = label if label in self.targets else id_for(label)
        if mode not in self.targets and (mode := self._by_lower_case.get(mode.lower(), "")) == "":
            detail = f"The game {self.game.slug} has no mode {id_for(label)!r}. Create it first."
            raise Problem("unknown_mode", detail, field="modeId")
        if (first := self._labels.setdefault(mode, label)).casefold() != label.casefold():
            detail = f"{label!r} and {first!r} both stand for the mode {mode}. Rename one."
            raise Problem("unknown_mode", detail, field="modeId")
        return self.targets[mode]

    def plan(self, mode: str, rules: dict[str, Any]) -> None:
        self._add(TargetMode(names.slug("modeId", mode), validation.revise({}, rules)))
        self.planned[mode] = rules

    def recognizes(self, label: str) -> bool:
        return id_for(label).lower() in self._by_lower_case

    def rulebook(self, mode: str) -> Rulebook:
        """A mode that is only planned gets a rulebook with the row ID 0."""
        if rulebook := load_rulebook(self.game.slug, mode):
            return rulebook
        rules = to_json(self.targets[mode].rules)
        return Rulebook(Mode(id=0, game=self.game, slug=mode, rules=rules), [])

    def _add(self, target: TargetMode) -> None:
        self.targets[target.mode] = target
        is_taken = target.mode.lower() in self._by_lower_case
        self._by_lower_case[target.mode.lower()] = "" if is_taken else target.mode


@functools.lru_cache(maxsize=1024)
def id_for(label: str) -> str:
    letters = unicodedata.normalize("NFKD", label)
    unaccented = "".join(each for each in letters if not unicodedata.combining(each))
    return _NOT_IN_AN_ID.sub("-", unaccented).strip("-_")
