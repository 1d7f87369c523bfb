"""What some players' standings in one season should be, beside what they are.

A season that is not sealed follows from its valid events, by `recount`. A final one does not follow
later decisions and bans, so it is held to its latest results, which are checksummed. Until then a
team is held to its roster. While a revision is owed, the players whom a decision has just recounted
differ from those results on purpose: they keep their scores, and their teams are added up again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from boards import names
from boards.models import Season
from boards.ranking.ordering import Identity
from boards.ranking.policies import ScoreOverflow, Tally
from boards.rules.rulebook import ARCHIVED, FINAL, Period, Rulebook
from foundation.stores.postgres import Statements, as_json
from scoring.applying import teams
from scoring.applying.ledger import Ledger
from scoring.applying.recount import load_people, recount
from scoring.applying.sheets import Change, Sheet, Stored
from scoring.indexing.outbox import Entry
from scoring.leagues import placing
from scoring.models import FinalizeRequest

sql = Statements(__file__)


class Unsettled(Exception):
    """The season is sealed and has no results yet, so nothing says what is right."""


class _Home(NamedTuple):
    """Where a player stayed when the season ended."""

    country: str | None
    mirrors: list[str]  # The country boards of a final season. Until then they follow the country.


class _Sheet(Sheet):
    home: _Home | None = None

    def changes(self, book: Rulebook, who: Identity, at: datetime) -> Iterator[Change]:
        if self.home is None:
            return super().changes(book, who, at)
        # A sheet keeps the country boards that it is given, and draws whatever is blank anew.
        blank = Stored(Tally([], at, "", False), self.home.country, b"")
        drawn = Sheet(self.season, self.player)
        drawn.tallies, drawn.group = self.tallies, self.group
        drawn.stored = dict.fromkeys([names.GLOBAL, *self.home.mirrors], blank)
        wanted = {change.scope: change.new for change in drawn.changes(book, who, at)}
        return (
            Change(self.player, self.season, scope, self.stored.get(scope), wanted.get(scope))
            for scope in wanted.keys() | self.stored.keys()
            if self.stored.get(scope) != wanted.get(scope)
        )


class Expected(Ledger):
    """Made inside one snapshot to look, or as the mode's writer to `save`."""

    is_mending = True

    def __init__(
        self,
        season_id: int,
        players: Collection[int],
        *,
        as_writer: bool = False,
    ) -> None:
        row = Season.objects.select_related("mode__game").get(id=season_id)
        if row.is_sealed and row.state not in FINAL:
            raise Unsettled
        self.season = season = Period.of(row)
        self._own: dict[int, _Sheet] = {}
        book = Rulebook(row.mode, [row])
        super().__init__(book, [(player, season.slug) for player in players], whole=())
        # Whether a season has ended for a player is judged by this clock or the database's.
        self.now = max(datetime.now(UTC), sql("clock")[0][0])
        self.people = load_people(players, self.now)
        groups = placing.groups_of(season, players) if book.league_of(season) else {}
        for player in players:
            self.sheet(player, season.slug).group = groups.get(player)
        if season.is_sealed:
            owed = FinalizeRequest.objects.filter(season=row, corrected_players__overlap=[*players])
            corrected = set(owed.values_list("corrected_players", flat=True).first() or ())
            self._take_results(row.revision, self.people.keys() - corrected)
            self._add_up_teams(self.people.keys() & corrected)
        else:
            self._recount(may_reject=as_writer)
            self._add_up_teams(players)
            if season.ends_at is not None and season.ends_at <= self.now:
                self._keep_homes()

    def sheet(self, player: int, season: str) -> _Sheet:
        if player not in self._own:
            self._own[player] = self._sheets[player][season] = _Sheet(self.season, player)
        return self._own[player]

    def differences(self) -> list[Change]:
        """Those that the writer is not about to make up for."""
        changes = [
            change
            for player, sheet in self._own.items()
            for change in sheet.changes(self.book, self.people[player].identity, self.now)
        ]
        if not changes:
            return []
        players = as_json(list({change.player for change in changes}))
        owed = dict(sql("owed", mode=self.book.mode_id, game=self.book.game_id, players=players))
        return [each for each in changes if self._is_drift(each, owed.get(each.player))]

    def _is_drift(self, change: Change, is_owed_recount: bool | None) -> bool:
        who = self.people[change.player].identity
        is_archived = self.season.recorded_state == ARCHIVED  # Renames pass an archive by.
        if is_owed_recount is None and not is_archived:
            return True
        if not self.season.is_sealed and (
            is_owed_recount or who.is_erased or change.scope.startswith(names.COUNTRY_PREFIX)
        ):
            return False
        length = self.book.ordering.key_length
        old, new = (
            each and (each.tally[:2], each.member[:length]) for each in (change.old, change.new)
        )
        return old != new

    def _recount(self, *, may_reject: bool) -> None:
        try:
            recount(self, self.people, may_reject=may_reject)
        except ScoreOverflow:
            for player, person in self.people.items():
                try:
                    recount(self, {player: person}, may_reject=False)
                except ScoreOverflow:  # No standing equals such a total.
                    self.sheet(player, self.season.slug).tallies.clear()

    def _add_up_teams(self, players: Collection[int]) -> None:
        named = teams.among(self.book, {player: self.people[player] for player in players})
        tallies = teams.from_rosters(self.book, self.season, named.values())
        for team, tally in zip(named, tallies, strict=True):
            self.sheet(team, self.season.slug).tallies = {names.TEAMS: tally} if tally else {}

    def _keep_homes(self) -> None:
        """Only a player's standings record the country that they ended the season in."""
        for sheet in self._own.values():
            stored = sheet.stored
            if kept := stored.get(names.GLOBAL) or next(iter(stored.values()), None):
                sheet.home = _Home(kept.country, [])

    def _take_results(self, revision: int, players: Collection[int]) -> None:
        entries = defaultdict(list)
        for player, *entry in sql(
            "results", season=self.season.id, revision=revision, players=as_json(list(players))
        ):
            entries[player].append(entry)
        for player in players:
            sheet = self.sheet(player, self.season.slug)
            sheet.tallies.clear()
            sheet.home = _Home(None, [])
            for scope, country, columns, achieved_at, metadata in entries[player]:
                if scope.startswith(names.GROUP_PREFIX):
                    continue
                if scope.startswith(names.COUNTRY_PREFIX):
                    sheet.home.mirrors.append(scope)
                    continue
                sheet.home = sheet.home._replace(country=country)
                if stored := sheet.stored.get(scope):
                    event_id, moved = stored.tally.event_id, stored.tally.moved
                else:
                    named = {"player": player, "mode": self.book.mode_id, "at": achieved_at}
                    event_id, moved = sql("event_at", **named)[0][0], any(columns)
                sheet.tallies[scope] = Tally(columns, achieved_at, event_id, moved, metadata)

    def _entries(self, changes: list[Change]) -> list[Entry]:
        """Whether the index and the count have a lost or surplus row is not known here.

        Those are left to the rebuild that follows. A row that is only wrong is shown at once.
        """
        player_id = self.book.ordering.player_id
        return [
            Entry(player_id(new.member).decode(), new.member, 0)
            for _, _, _, old, new in changes
            if old and new and old.member != new.member
        ]
