"""One player's standings in one season, and what events make of them. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from boards import names
from boards.ranking import policies
from boards.ranking.ordering import Identity
from boards.ranking.policies import Tally
from boards.rules.rulebook import Period, Rulebook


class Stored(NamedTuple):
    tally: Tally
    country: str | None
    member: bytes


class Change(NamedTuple):
    player: int
    season: Period
    scope: str
    old: Stored | None
    new: Stored | None


class Sheet:
    def __init__(self, season: Period, player: int) -> None:
        self.season = season
        self.player = player
        self.stored: dict[str, Stored] = {}
        # By scope. Country boards and groups are left out: they only mirror the global standing.
        self.tallies: dict[str, Tally] = {}
        self.group: str | None = None  # Its scope, in a league.
        self.has_new_event = False

    def load(self, scope: str, stored: Stored) -> None:
        self.stored[scope] = stored
        if scope.startswith(names.GROUP_PREFIX):
            self.group = scope
        elif not scope.startswith(names.COUNTRY_PREFIX):
            self.tallies[scope] = stored.tally

    def changes(self, book: Rulebook, who: Identity, at: datetime) -> Iterator[Change]:
        """How the stored standings differ from the tallies, drawn for the player as they are."""
        has_settled = self._has_settled(at)
        if has_settled and not who.is_erased and not self.takes_first_country:
            # When a season ends, its players stay in the country that they were in.
            who = who._replace(country=self.stored[names.GLOBAL].country)
        if has_settled and self.season.is_sealed:
            mirrors = [scope for scope in self.stored if scope.startswith(names.COUNTRY_PREFIX)]
        elif book.rules.country_boards and who.country:
            mirrors = [names.COUNTRY_PREFIX + who.country]
        else:
            mirrors = []
        if self.group:
            mirrors.append(self.group)
        wanted = {}
        for scope, tally in self.tallies.items():
            member = book.ordering.member(tally.columns, tally.achieved_at, who, tally.metadata)
            kept = tally._replace(event_id="", metadata=None) if who.is_erased else tally
            wanted[scope] = Stored(kept, who.country, member)
        if mirrors and names.GLOBAL in wanted:
            wanted.update(dict.fromkeys(mirrors, wanted[names.GLOBAL]))
        if wanted != self.stored:
            for scope in wanted.keys() | self.stored.keys():
                old, new = self.stored.get(scope), wanted.get(scope)
                if old != new:
                    yield Change(self.player, self.season, scope, old, new)

    @property
    def takes_first_country(self) -> bool:
        """A player who ended the season with no country may get one with a late score."""
        stored = self.stored.get(names.GLOBAL)
        return self.has_new_event and stored is not None and stored.country is None

    def _has_settled(self, at: datetime) -> bool:
        ended = self.season.ends_at is not None and self.season.ends_at <= at
        return (ended or self.season.is_sealed) and names.GLOBAL in self.stored


def roster_of(book: Rulebook, team_id: str | None) -> str | None:
    """The scope on which an event counts for its team, if the mode ranks teams."""
    return names.ROSTER_PREFIX + team_id if team_id and book.rules.teams else None


def count(
    book: Rulebook, event: Tally, sheets: list[Sheet], scope: str | None, team_id: str | None
) -> None:
    """Add an event to all of its boards or, if it raises `ScoreOverflow`, to none."""
    merged = list(_merged(book, event, sheets, scope, team_id))
    for sheet, each, tally in merged:
        if tally is not event and tally is not sheet.tallies[each]:  # A new total.
            policies.in_range(tally)
    for sheet, each, tally in merged:
        sheet.tallies[each] = tally
        sheet.has_new_event = True


def add_unchecked(
    book: Rulebook, tally: Tally, sheets: list[Sheet], scope: str | None, team_id: str | None = None
) -> None:
    """For a recount, where only the last total must be in range."""
    for sheet, each, merged in _merged(book, tally, sheets, scope, team_id):
        sheet.tallies[each] = merged


def _merged(
    book: Rulebook, tally: Tally, sheets: list[Sheet], scope: str | None, team_id: str | None
) -> Iterator[tuple[Sheet, str, Tally]]:
    merge, ordering = policies.MERGE[book.rules.policy], book.ordering
    scopes: tuple[str, ...] = (names.GLOBAL, scope) if scope else (names.GLOBAL,)
    if team_id and (roster := roster_of(book, team_id)):
        scopes += (roster,)
    for sheet in sheets:
        for each in scopes:
            held = sheet.tallies.get(each)
            yield sheet, each, merge(ordering, held, tally) if held else tally
