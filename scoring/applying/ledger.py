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
from boards.ranking.ordering import Identity
from boards.ranking.policies import Tally
from boards.rules.rulebook import ARCHIVED, REVIEW, Period, Rulebook, rulebooks
from foundation.stores.postgres import Statements, as_json
from scoring.applying import teams
from scoring.applying.sheets import Change, Sheet, Stored
from scoring.indexing import outbox
from scoring.indexing.outbox import Head, Record
from scoring.leagues import placing

sql = Statements(__file__)

Records = list[tuple[Head, list[Record]]]


class Person(NamedTuple):
    identity: Identity
    is_excluded: bool  # Banned or erased.
    at: datetime  # When the work on them fell due.


class Saved(NamedTuple):
    changes: list[Change]
    records: Records
    overflowing: set[str]  # The rosters whose team's total did not fit: see `team_limits`.


class Ledger:
    # Whether what is stored may be wrong, so that nothing can be worked out by differences.
    is_mending = False

    def __init__(
        self,
        book: Rulebook,
        wanted: Collection[tuple[int, str]],
        whole: Collection[int],
        *,
        with_archives: bool = False,
        loads: bool = True,
    ) -> None:
        """Loads the `wanted` pairs of player and season, and all that the `whole` players have.

        Archived seasons pile up, so they are left out unless asked for.
        """
        self.book = book
        self.seasons = book.stored
        self._wanted, self._whole, self._with_archives = wanted, whole, with_archives
        self._sheets: dict[int, dict[str, Sheet]] = defaultdict(dict)
        if loads:
            self.load_all([self])

    @staticmethod
    def load_all(ledgers: Sequence["Ledger"]) -> None:
        """For those of different modes that were made with `loads=False`."""
        Ledger._load_seasons(ledgers)
        pairs = [
            {"player": player, "season": ledger.seasons[slug].id}
            for ledger in ledgers
            for player, slug in chain(
                (pair for pair in ledger._wanted if pair[0] not in ledger._whole),
                product(ledger._whole, ledger.seasons),
            )
        ]
        found = sql("standings", wanted=as_json(pairs)) if pairs else []
        owners = {
            season.id: (ledger, slug)
            for ledger in ledgers
            for slug, season in ledger.seasons.items()
        }
        for player, season_id, scope, country, member, *tally in found:
            ledger, slug = owners[season_id]
            ledger.sheet(player, slug).load(scope, Stored(Tally(*tally), country, member))

    @staticmethod
    def _load_seasons(ledgers: Sequence["Ledger"]) -> None:
        """A rulebook may lack a season that has been made since, or have one that is archived."""
        reading = {}
        for ledger in ledgers:
            is_unknown = not {slug for _, slug in ledger._wanted} <= ledger.seasons.keys()
            if is_unknown:
                rulebooks.forget(ledger.book.mode_id)
            if is_unknown or ledger._whole:
                reading[ledger.book.mode_id] = ledger
                ledger.seasons = {}
        if not reading:
            return
        with_archives = [mode_id for mode_id, each in reading.items() if each._with_archives]
        is_wanted = ~Q(state=ARCHIVED) | Q(mode_id__in=with_archives)
        for row in Season.objects.filter(is_wanted, mode_id__in=reading):
            reading[row.mode_id].seasons[row.slug] = Period.of(row)

    def sheet(self, player: int, season: str) -> Sheet:
        own = self._sheets[player]
        if season not in own:
            own[season] = Sheet(self.seasons[season], player)
        return own[season]

    def sheets_of(self, player: int) -> Iterable[Sheet]:
        return self._sheets[player].values()

    def save(self, people: Mapping[int, Person], due_at: datetime) -> Saved:
        return self.save_all([(self, people)], due_at)

    @staticmethod
    def save_all(
        ledgers: Sequence[tuple["Ledger", Mapping[int, Person]]], due_at: datetime
    ) -> Saved:
        """Those of several modes take no more statements than one."""
        own = [(ledger, ledger._changes_by_board(people)) for ledger, people in ledgers]
        overflowing = teams.add_changes(
            [(ledger.book, by_board) for ledger, by_board in own],
            afresh=any(ledger.is_mending for ledger, _ in own),
        )
        changed = [
            (ledger, season, scope, changes)
            for ledger, by_board in own
            for (season, scope), changes in by_board.items()
        ]
        if not changed:
            return Saved([], [], overflowing)
        heads = outbox.open_boards(
            [(each.book, season, scope) for each, season, scope, _ in changed]
        )
        boards, steps = [], []
        for head, (ledger, _, _, changes) in zip(heads, changed, strict=True):
            boards.append((head, changes))
            if entries := ledger._entries(changes):
                steps.append((head, entries))
        _write(boards)
        _note_changes_in_review(changes for _, changes in boards)
        records = outbox.append(steps, due_at)
        return Saved([change for _, changes in boards for change in changes], records, overflowing)

    def _changes_by_board(
        self, people: Mapping[int, Person]
    ) -> dict[tuple[Period, str], list[Change]]:
        if self.book.league:
            placing.place(
                self.book, (each for own in self._sheets.values() for each in own.values())
            )
        by_board: dict[tuple[Period, str], list[Change]] = defaultdict(list)
        moved = self._countries_left() if self.book.rules.country_boards else {}
        for player, own in self._sheets.items():
            now, _, at = people[player]
            for sheet in own.values():
                who = now
                if sheet in moved and not who.is_erased:
                    who = who._replace(country=moved[sheet])
                for change in sheet.changes(self.book, who, at):
                    by_board[change.season, change.scope].append(change)
        return by_board

    def _countries_left(self) -> dict[Sheet, str | None]:
        """Of those who join a season's country boards after its end, and have moved since."""
        now = datetime.now(UTC)
        joining = {
            (sheet.player, sheet.season.id): sheet
            for own in self._sheets.values()
            for sheet in own.values()
            if (sheet.season.ends_at or now) < now
            and (not sheet.stored or sheet.takes_first_country)
        }
        rows = sql("countries_left", joining=as_json(list(joining))) if joining else []
        return {joining[player, season]: country for player, season, country in rows}

    def _entries(self, changes: list[Change]) -> list[outbox.Entry]:
        player_id = self.book.ordering.player_id
        entries = []
        for _, _, _, old, new in changes:
            old_id, new_id = (each and player_id(each.member).decode() for each in (old, new))
            if old_id and old_id != new_id:  # They left, or were erased and go by another ID.
                entries.append(outbox.Entry(old_id, b"", -1))
            if new and new_id and (old is None or old.member != new.member):
                entries.append(outbox.Entry(new_id, new.member, int(old_id != new_id)))
        return entries


def _write(boards: list[tuple[Head, list[Change]]]) -> None:
    written, removed = [], []
    for head, changes in boards:
        for player, season, _, _, new in changes:
            row: dict[str, object] = {"player": player, "season": season.id, "board": head.id}
            if new is None:
                removed.append(row)
            else:
                row["columns"], row["at"], row["event"], row["moved"], metadata = new.tally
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
    old, new = (each and each.tally[:2] for each in (change.old, change.new))
    return old != new
