"""Some players' standings in one mode: loaded, changed, and saved as new versions of its boards.

Whoever uses one is the mode's writer, inside a transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain, product
from typing import NamedTuple

from django.db.models import F, Q

from boards.models import Season
from boards.policies.aggregate import Aggregate
from boards.ranking.ordering import Identity
from boards.rules.rulebook import ARCHIVED, REVIEW, Rulebook, SeasonInfo, rulebook_cache
from foundation.stores.postgres import Statements, as_json
from scoring.applying import league_seats, teams
from scoring.applying.player_standings import Change, PlayerStandings, StoredStanding
from scoring.indexing import outbox
from scoring.indexing.outbox import Record, StoredBoard

sql = Statements(__file__)

Records = list[tuple[StoredBoard, list[Record]]]


class PlayerDetails(NamedTuple):
    identity: Identity
    is_excluded: bool  # Banned or erased.
    at: datetime  # When the work on them fell due.


class Saved(NamedTuple):
    changes: list[Change]
    records: Records
    overflowing: set[str]  # The rosters whose team's total did not fit: see `team_limits`.


class ModeStandings:
    # Whether what is stored may be wrong, so that nothing can be worked out by differences.
    is_repairing = False

    def __init__(
        self,
        rulebook: Rulebook,
        wanted: Collection[tuple[int, str]],
        whole: Collection[int],
        *,
        with_archives: bool = False,
        loads: bool = True,
    ) -> None:
        """Loads the `wanted` pairs of player and season, and all that the `whole` players have.

        Archived seasons pile up, so they are left out unless asked for.
        """
        self.rulebook = rulebook
        self.seasons = rulebook.stored
        self._wanted, self._whole, self._with_archives = wanted, whole, with_archives
        self._by_player: dict[int, dict[str, PlayerStandings]] = defaultdict(dict)
        if loads:
            self.load_all([self])

    @staticmethod
    def load_all(modes: Sequence["ModeStandings"]) -> None:
        """For those of different modes that were made with `loads=False`."""
        ModeStandings._load_seasons(modes)
        pairs = [
            {"player": player, "season": standings.seasons[slug].id}
            for standings in modes
            for player, slug in chain(
                (pair for pair in standings._wanted if pair[0] not in standings._whole),
                product(standings._whole, standings.seasons),
            )
        ]
        found = sql("standings", wanted=as_json(pairs)) if pairs else []
        owners = {
            season.id: (standings, slug)
            for standings in modes
            for slug, season in standings.seasons.items()
        }
        for player, season_id, scope, country, member, *aggregate in found:
            standings, slug = owners[season_id]
            standings.of(player, slug).load(
                scope, StoredStanding(Aggregate(*aggregate), country, member)
            )

    @staticmethod
    def _load_seasons(modes: Sequence["ModeStandings"]) -> None:
        """A rulebook may lack a season that has been made since, or have one that is archived."""
        reading = {}
        for standings in modes:
            is_unknown = not {slug for _, slug in standings._wanted} <= standings.seasons.keys()
            if is_unknown:
                rulebook_cache.forget(standings.rulebook.mode_id)
            if is_unknown or standings._whole:
                reading[standings.rulebook.mode_id] = standings
                standings.seasons = {}
        if not reading:
            return
        with_archives = [mode_id for mode_id, each in reading.items() if each._with_archives]
        is_wanted = ~Q(state=ARCHIVED) | Q(mode_id__in=with_archives)
        for row in Season.objects.filter(is_wanted, mode_id__in=reading):
            reading[row.mode_id].seasons[row.slug] = SeasonInfo.of(row)

    def of(self, player: int, season: str) -> PlayerStandings:
        own = self._by_player[player]
        if season not in own:
            own[season] = PlayerStandings(self.seasons[season], player)
        return own[season]

    def all_of(self, player: int) -> Iterable[PlayerStandings]:
        return self._by_player[player].values()

    def save(self, player_details: Mapping[int, PlayerDetails], due_at: datetime) -> Saved:
        return self.save_all([(self, player_details)], due_at)

    @staticmethod
    def save_all(
        modes: Sequence[tuple["ModeStandings", Mapping[int, PlayerDetails]]], due_at: datetime
    ) -> Saved:
        """Those of several modes take no more statements than one."""
        own = [
            (standings, standings._changes_by_board(player_details))
            for standings, player_details in modes
        ]
        overflowing = teams.add_changes(
            [(standings.rulebook, by_board) for standings, by_board in own],
            afresh=any(standings.is_repairing for standings, _ in own),
        )
        changed = [
            (standings, season, scope, changes)
            for standings, by_board in own
            for (season, scope), changes in by_board.items()
        ]
        if not changed:
            return Saved([], [], overflowing)
        stored_boards = outbox.open_boards(
            [(each.rulebook, season, scope) for each, season, scope, _ in changed]
        )
        boards, steps = [], []
        for board, (standings, _, _, changes) in zip(stored_boards, changed, strict=True):
            boards.append((board, changes))
            if entries := standings._entries(changes):
                steps.append((board, entries))
        _write(boards)
        _note_changes_in_review(changes for _, changes in boards)
        records = outbox.append(steps, due_at)
        return Saved([change for _, changes in boards for change in changes], records, overflowing)

    def _changes_by_board(
        self, player_details: Mapping[int, PlayerDetails]
    ) -> dict[tuple[SeasonInfo, str], list[Change]]:
        if self.rulebook.league:
            league_seats.place(
                self.rulebook, (each for own in self._by_player.values() for each in own.values())
            )
        by_board: dict[tuple[SeasonInfo, str], list[Change]] = defaultdict(list)
        moved = self._countries_left() if self.rulebook.scopes.mirrors_by_player else {}
        for player, own in self._by_player.items():
            now, _, at = player_details[player]
            for in_season in own.values():
                who = now
                if in_season in moved and not who.is_erased:
                    who = who._replace(country=moved[in_season])
                for change in in_season.changes(self.rulebook, who, at):
                    by_board[change.season, change.scope].append(change)
        return by_board

    def _countries_left(self) -> dict[PlayerStandings, str | None]:
        """Of those who join a season's country boards after its end, and have moved since."""
        now = datetime.now(UTC)
        joining = {
            (in_season.player, in_season.season.id): in_season
            for own in self._by_player.values()
            for in_season in own.values()
            if (in_season.season.ends_at or now) < now
            and (not in_season.stored or in_season.takes_first_country)
        }
        rows = sql("countries_left", joining=as_json(list(joining))) if joining else []
        return {joining[player, season]: country for player, season, country in rows}

    def _entries(self, changes: list[Change]) -> list[outbox.Entry]:
        player_id = self.rulebook.ordering.player_id
        entries = []
        for _, _, _, old, new in changes:
            old_id, new_id = (each and player_id(each.member).decode() for each in (old, new))
            if old_id and old_id != new_id:  # They left, or were erased and go by another ID.
                entries.append(outbox.Entry(old_id, b"", -1))
            if new and new_id and (old is None or old.member != new.member):
                entries.append(outbox.Entry(new_id, new.member, int(old_id != new_id)))
        return entries


def _write(boards: list[tuple[StoredBoard, list[Change]]]) -> None:
    written, removed = [], []
    for board, changes in boards:
        for player, season, _, _, new in changes:
            row: dict[str, object] = {"player": player, "season": season.id, "board": board.id}
            if new is None:
                removed.append(row)
            else:
                row["columns"], row["at"], row["event"], row["moved"], metadata, state, lineup = (
                    new.aggregate
                )
                if state is not None:
                    row["state"] = state
                if lineup:
                    row["lineup"] = lineup
                if metadata:
                    row["metadata"] = metadata
                row["country"], row["member"] = new.country, new.member
                written.append(row)
    if written:
        sql("write_standings", standings=as_json(written))
    if removed:
        sql("remove_standings", standings=as_json(removed))


def _note_changes_in_review(boards: Iterable[list[Change]]) -> None:
    changed = {
        changes[0].season.id or 0
        for changes in boards
        if changes[0].season.recorded_state == REVIEW and any(map(changes_a_score, changes))
    }
    if changed:
        Season.objects.filter(id__in=changed).update(change_count=F("change_count") + 1)


def changes_a_score(change: Change) -> bool:
    old, new = (each and each.aggregate[:2] for each in (change.old, change.new))
    return old != new
