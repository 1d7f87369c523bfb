"""The standings of a few players in one mode, and what events make of them. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from boards import names
from boards.ranking import policies
from boards.ranking.ordering import Identity
from boards.ranking.policies import Tally
from boards.rules.rulebook import FINAL, Period, Rulebook


class Stored(NamedTuple):
    tally: Tally
    country: str | None
    member: bytes


class Change(NamedTuple):
    player: int
    player_id: str
    season: Period
    scope: str
    old: Stored | None
    new: Stored | None


class Sheet:
    """One player's standings in one season, by scope."""

    def __init__(self, season: Period, player: int) -> None:
        self.season = season
        self.player = player
        self.stored: dict[str, Stored] = {}
        # Country boards are left out: they only mirror the global standing.
        self.tallies: dict[str, Tally] = {}

    def load(self, scope: str, stored: Stored) -> None:
        self.stored[scope] = stored
        if not scope.startswith(names.COUNTRY_PREFIX):
            self.tallies[scope] = stored.tally

    def changes(self, book: Rulebook, who: Identity, at: datetime) -> Iterator[Change]:
        """How the stored standings differ from the tallies, drawn for the player as they are."""
        overall = self.stored.get(names.GLOBAL)
        mirrored = book.rules.country_boards
        ended = self.season.ends_at is not None and self.season.ends_at <= at
        if overall and (ended or self.season.recorded_state in FINAL):
            # When a season ends, its players stay on the country boards that they were on.
            who = who._replace(country=overall.country)
            mirrored = f"{names.COUNTRY_PREFIX}{who.country}" in self.stored
        member = book.ordering.member
        wanted = {
            scope: Stored(tally, who.country, member(tally.columns, tally.achieved_at, who))
            for scope, tally in self.tallies.items()
        }
        if mirrored and who.country and names.GLOBAL in wanted:
            wanted[names.COUNTRY_PREFIX + who.country] = wanted[names.GLOBAL]
        if wanted != self.stored:
            for scope in wanted.keys() | self.stored.keys():
                old, new = self.stored.get(scope), wanted.get(scope)
                if old != new:
                    yield Change(self.player, who.player_id, self.season, scope, old, new)


def count(book: Rulebook, event: Tally, sheets: list[Sheet], scope: str | None) -> None:
    """Add an event to all of its boards or, if it raises `ScoreOverflow`, to none."""
    merge, ordering = policies.MERGE[book.rules.policy], book.ordering
    merged = []
    for sheet in sheets:
        for each in (names.GLOBAL, scope) if scope else (names.GLOBAL,):
            held = sheet.tallies.get(each)
            merged.append((sheet, each, merge(ordering, held, event) if held else event))
    for sheet, each, tally in merged:
        sheet.tallies[each] = tally
