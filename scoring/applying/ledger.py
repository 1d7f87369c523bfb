"""Some players' standings in one mode: loaded, changed, and saved as new versions of its boards.

Whoever uses one is the mode's writer, inside a transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import F

from boards.models import Season
from boards.ranking.ordering import Identity
from boards.ranking.policies import Tally
from boards.rules.rulebook import ARCHIVED, REVIEW, Period, Rulebook, rulebooks
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.applying.sheets import Change, Sheet, Stored
from scoring.indexing import outbox
from scoring.indexing.outbox import Head, Record

sql = Statements(__file__)

Records = list[tuple[Head, list[Record]]]


class Person(NamedTuple):
    identity: Identity
    is_excluded: bool  # Banned or erased.
    at: datetime  # When the work on them fell due.


class Saved(NamedTuple):
    changes: list[Change]
    records: Records


class Ledger:
    def __init__(
        self,
        book: Rulebook,
        wanted: Collection[tuple[int, str]],
        whole: Collection[int],
        *,
        with_archives: bool = False,
    ) -> None:
        """Loads the `wanted` pairs of player and season, and all that the `whole` players have.

        Archived seasons pile up, so they are left out unless asked for.
        """
        self.book = book
        self.seasons = book.stored
        unknown = not {slug for _, slug in wanted} <= book.stored.keys()
        if whole or unknown:
            rows = Season.objects.filter(mode_id=book.mode_id)
            rows = rows if with_archives else rows.exclude(state=ARCHIVED)
            self.seasons = {row.slug: Period.of(row) for row in rows}
        if unknown:
            rulebooks.forget(book.mode_id)
        self._sheets: dict[int, dict[str, Sheet]] = defaultdict(dict)
        pairs = [
            {"player": player, "season": self.seasons[slug].id}
            for player, slug in wanted
            if player not in whole
        ]
        found = sql("standings", wanted=as_json(pairs)) if pairs else []
        if whole:
            found += sql(
                "all_standings",
                players=as_json(list(whole)),
                seasons=[each.id for each in self.seasons.values()],
            )
        slugs = {season.id: slug for slug, season in self.seasons.items()}
        for player, season_id, scope, country, member, *tally in found:
            self.sheet(player, slugs[season_id]).load(scope, Stored(Tally(*tally), country, member))

    def sheet(self, player: int, season: str) -> Sheet:
        own = self._sheets[player]
        if season not in own:
            own[season] = Sheet(self.seasons[season], player)
        return own[season]

    def sheets_of(self, player: int) -> Iterable[Sheet]:
        return self._sheets[player].values()

    def save(self, people: Mapping[int, Person], due_at: datetime) -> Saved:
        by_board: dict[tuple[Period, str], list[Change]] = defaultdict(list)
        for player, own in self._sheets.items():
            who, _, at = people[player]
            for sheet in own.values():
                for change in sheet.changes(self.book, who, at):
                    by_board[change.season, change.scope].append(change)
        if not by_board:
            return Saved([], [])
        heads = outbox.open_boards(self.book, list(by_board))
        boards = list(zip(heads, by_board.values(), strict=True))
        self._write(boards)
        self._note_changes_in_review(by_board)
        steps = [(head, self._entries(changes)) for head, changes in boards]
        records = outbox.append([step for step in steps if step[1]], due_at)
        return Saved([change for _, changes in boards for change in changes], records)

    def _write(self, boards: list[tuple[Head, list[Change]]]) -> None:
        written, removed = [], []
        for head, changes in boards:
            for player, season, _, _, new in changes:
                row: dict[str, object] = {"player": player, "season": season.id, "board": head.id}
                if new is None:
                    removed.append(row)
                else:
                    row["columns"], row["at"], row["event"], row["moved"] = new.tally
                    row["country"], row["member"] = new.country, new.member
                    written.append(row)
        if written:
            sql("write_standings", standings=as_json(written))
        if removed:
            sql("remove_standings", standings=as_json(removed))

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

    def _note_changes_in_review(self, by_board: dict[tuple[Period, str], list[Change]]) -> None:
        changed = {
            season.id or 0
            for (season, _), changes in by_board.items()
            if season.recorded_state == REVIEW and any(map(changes_a_score, changes))
        }
        if changed:
            Season.objects.filter(id__in=changed).update(change_count=F("change_count") + 1)


def changes_a_score(change: Change) -> bool:
    old, new = (each and each.tally[:2] for each in (change.old, change.new))
    return old != new
