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
from boards.policies.aggregate import Aggregate, ScoreOverflow
from boards.ranking.ordering import Identity
from boards.rules.rulebook import ARCHIVED, FINAL, Rulebook, SeasonInfo
from boards.scopes import kind_of
from boards.scopes.kind import Source
from foundation.stores.postgres import Statements, as_json
from scoring.applying import league_seats, teams
from scoring.applying.mode_standings import ModeStandings
from scoring.applying.player_standings import Change, PlayerStandings, StoredStanding
from scoring.applying.recount import load_player_details, recount
from scoring.indexing.outbox import Entry
from scoring.models import FinalizeRequest

sql = Statements(__file__)


class Unsettled(Exception):
    """The season is sealed and has no results yet, so nothing says what is right."""


class _Home(NamedTuple):
    """Where a player stayed when the season ended."""

    country: str | None
    mirrors: list[str]  # The country boards of a final season. Until then they follow the country.


class _ExpectedPlayerStandings(PlayerStandings):
    home: _Home | None = None

    def changes(self, rulebook: Rulebook, who: Identity, at: datetime) -> Iterator[Change]:
        if self.home is None:
            return super().changes(rulebook, who, at)
        # `changes` keeps the country boards that are stored, and rewrites a blank standing.
        blank = StoredStanding(Aggregate([], at, "", False), self.home.country, b"")
        drawn = PlayerStandings(self.season, self.player)
        drawn.aggregates, drawn.group = self.aggregates, self.group
        drawn.stored = dict.fromkeys([names.GLOBAL, *self.home.mirrors], blank)
        wanted = {change.scope: change.new for change in drawn.changes(rulebook, who, at)}
        return (
            Change(self.player, self.season, scope, self.stored.get(scope), wanted.get(scope))
            for scope in wanted.keys() | self.stored.keys()
            if self.stored.get(scope) != wanted.get(scope)
        )


class Expected(ModeStandings):
    """Made inside one snapshot to look, or as the mode's writer to `save`."""

    is_repairing = True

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
        self.season = season = SeasonInfo.of(row)
        self._own: dict[int, _ExpectedPlayerStandings] = {}
        rulebook = Rulebook(row.mode, [row])
        super().__init__(rulebook, [(player, season.slug) for player in players], whole=())
        # Whether a season has ended for a player is judged by this clock or the database's.
        self.now = max(datetime.now(UTC), sql("clock")[0][0])
        self.player_details = load_player_details(players, self.now)
        groups = league_seats.groups_of(season, players) if rulebook.league_of(season) else {}
        for player in players:
            self.of(player, season.slug).group = groups.get(player)
        if season.is_sealed:
            owed = FinalizeRequest.objects.filter(season=row, corrected_players__overlap=[*players])
            corrected = set(owed.values_list("corrected_players", flat=True).first() or ())
            self._take_results(row.revision, self.player_details.keys() - corrected)
            self._add_up_teams(self.player_details.keys() & corrected)
        else:
            self._recount(may_reject=as_writer)
            self._add_up_teams(players)
            if season.ends_at is not None and season.ends_at <= self.now:
                self._keep_homes()

    def of(self, player: int, season: str) -> _ExpectedPlayerStandings:
        if player not in self._own:
            self._own[player] = self._by_player[player][season] = _ExpectedPlayerStandings(
                self.season, player
            )
        return self._own[player]

    def differences(self) -> list[Change]:
        """Those that the writer is not about to make up for."""
        changes = [
            change
            for player, in_season in self._own.items()
            for change in in_season.changes(
                self.rulebook, self.player_details[player].identity, self.now
            )
        ]
        if not changes:
            return []
        players = as_json(list({change.player for change in changes}))
        owed = dict(
            sql("owed", mode=self.rulebook.mode_id, game=self.rulebook.game_id, players=players)
        )
        return [each for each in changes if self._is_drift(each, owed.get(each.player))]

    def _is_drift(self, change: Change, is_owed_recount: bool | None) -> bool:
        who = self.player_details[change.player].identity
        is_archived = self.season.recorded_state == ARCHIVED  # Renames pass an archive by.
        if is_owed_recount is None and not is_archived:
            return True
        if not self.season.is_sealed and (
            is_owed_recount or who.is_erased or kind_of(change.scope).source is Source.PLAYER
        ):
            return False
        length = self.rulebook.ordering.key_length
        old, new = (
            each and (each.aggregate[:2], each.member[:length]) for each in (change.old, change.new)
        )
        return old != new

    def _recount(self, *, may_reject: bool) -> None:
        try:
            recount(self, self.player_details, may_reject=may_reject)
        except ScoreOverflow:
            for player, details in self.player_details.items():
                try:
                    recount(self, {player: details}, may_reject=False)
                except ScoreOverflow:  # No standing equals such a total.
                    self.of(player, self.season.slug).aggregates.clear()

    def _add_up_teams(self, players: Collection[int]) -> None:
        named = teams.among(
            self.rulebook, {player: self.player_details[player] for player in players}
        )
        aggregates = teams.from_rosters(self.rulebook, self.season, named.values())
        for team, aggregate in zip(named, aggregates, strict=True):
            self.of(team, self.season.slug).aggregates = (
                {names.TEAMS: aggregate} if aggregate else {}
            )

    def _keep_homes(self) -> None:
        """Only a player's standings record the country that they ended the season in."""
        for in_season in self._own.values():
            stored = in_season.stored
            if kept := stored.get(names.GLOBAL) or next(iter(stored.values()), None):
                in_season.home = _Home(kept.country, [])

    def _take_results(self, revision: int, players: Collection[int]) -> None:
        entries = defaultdict(list)
        for player, *entry in sql(
            "results", season=self.season.id, revision=revision, players=as_json(list(players))
        ):
            entries[player].append(entry)
        for player in players:
            in_season = self.of(player, self.season.slug)
            in_season.aggregates.clear()
            in_season.home = _Home(None, [])
            for scope, country, columns, achieved_at, metadata in entries[player]:
                source = kind_of(scope).source
                if source is Source.SEAT:
                    continue
                if source is Source.PLAYER:
                    in_season.home.mirrors.append(scope)
                    continue
                in_season.home = in_season.home._replace(country=country)
                if stored := in_season.stored.get(scope):
                    known = stored.aggregate
                else:
                    named = {"player": player, "mode": self.rulebook.mode_id, "at": achieved_at}
                    ((event_id,),) = sql("event_at", **named)
                    known = Aggregate(columns, achieved_at, event_id, any(columns))
                in_season.aggregates[scope] = known._replace(
                    columns=columns, achieved_at=achieved_at, metadata=metadata
                )

    def _entries(self, changes: list[Change]) -> list[Entry]:
        """Whether the index and the count have a lost or surplus row is not known here.

        Those are left to the rebuild that follows. A row that is only wrong is shown at once.
        """
        player_id = self.rulebook.ordering.player_id
        return [
            Entry(player_id(new.member).decode(), new.member, 0)
            for _, _, _, old, new in changes
            if old and new and old.member != new.member
        ]
