"""One player's standings in one season: as they are stored, and as they should be. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from boards import names
from boards.policies.aggregate import Aggregate
from boards.ranking.ordering import Identity
from boards.rules.rulebook import Rulebook, SeasonInfo
from boards.scopes import kind_of
from boards.scopes.kind import Source


class StoredStanding(NamedTuple):
    aggregate: Aggregate
    country: str | None
    member: bytes


class Change(NamedTuple):
    player: int
    season: SeasonInfo
    scope: str
    old: StoredStanding | None
    new: StoredStanding | None


class PlayerStandings:
    def __init__(self, season: SeasonInfo, player: int) -> None:
        self.season = season
        self.player = player
        self.stored: dict[str, StoredStanding] = {}
        # By scope. Country boards and groups are left out: they only mirror the global standing.
        self.aggregates: dict[str, Aggregate] = {}
        self.group: str | None = None  # Its scope, in a league.
        self.has_new_event = False

    def load(self, scope: str, stored: StoredStanding) -> None:
        self.stored[scope] = stored
        source = kind_of(scope).source
        if source is Source.SEAT:
            self.group = scope
        elif source is not Source.PLAYER:
            self.aggregates[scope] = stored.aggregate

    def changes(self, rulebook: Rulebook, who: Identity, at: datetime) -> Iterator[Change]:
        """How the stored standings differ from the aggregates, drawn for the player as they are."""
        has_settled = self._has_settled(at)
        if has_settled and not who.is_erased and not self.takes_first_country:
            # When a season ends, its players stay in the country that they were in.
            who = who._replace(country=self.stored[names.GLOBAL].country)
        if has_settled and self.season.is_sealed:
            mirrors = [scope for scope in self.stored if kind_of(scope).source is Source.PLAYER]
        else:
            mirrors = rulebook.scopes.of_player(who)
        if self.group:
            mirrors.append(self.group)
        wanted = {}
        for scope, aggregate in self.aggregates.items():
            member = rulebook.ordering.member(
                aggregate.columns, aggregate.achieved_at, who, aggregate.metadata
            )
            kept = aggregate._replace(event_id="", metadata=None) if who.is_erased else aggregate
            wanted[scope] = StoredStanding(kept, who.country, member)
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
