"""Changing what counts after the fact. The caller becomes the writer of each mode for a moment.

So a correction is in the standings when its transaction commits, is ordered against the sealing of
a season, and can be previewed by rolling it back.
"""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.db import transaction

from boards import audit, locks, signals
from boards.models import Exclusion
from boards.ranking.ordering import Identity
from boards.ranking.policies import ScoreOverflow
from boards.rules.rulebook import Rulebook, rulebooks
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.applying.ledger import Ledger, Person, Records, changes_a_score
from scoring.applying.recount import recount
from scoring.applying.sheets import Change
from scoring.indexing import project
from scoring.models import FinalizeRequest

sql = Statements(__file__)


class Correction:
    """Made inside a transaction, before any row is locked."""

    def __init__(self, mode_ids: Iterable[int], now: datetime) -> None:
        wanted = list(set(mode_ids))
        locks.correct_modes(wanted)
        self.books = {book.mode_id: book for book in rulebooks.current(wanted)}
        self.changes: list[tuple[Rulebook, Change]] = []
        self._now = now

    @classmethod
    def of_player(cls, player: int, now: datetime) -> "Correction":
        return cls((row[0] for row in sql("modes_played", player=player)), now)

    def recount(
        self,
        mode_id: int,
        players: Collection[int],
        *,
        sealed: Collection[str] = (),
        bans_reach_sealed: bool = False,
        may_reject: bool = False,
        with_archives: bool = False,
    ) -> None:
        """See `recount` and `Ledger`. After naming sealed seasons, call `owe_revisions`."""
        book = self.books[mode_id]
        people = {
            row[0]: Person(Identity.of(*row), is_banned or row[1] is None, self._now)
            for is_banned, *row in sql("people", players=as_json(list(players)))
        }
        ledger = Ledger(
            book, wanted=(), whole=people.keys(), with_archives=bool(sealed) or with_archives
        )
        for slug in sealed:
            if not locks.keep_job_out(locks.Job.FINALIZE, ledger.seasons[slug].id or 0):
                raise Problem(
                    "state_conflict", f"{book}:{slug} is being finalized. Try again soon."
                )
        try:
            recount(
                ledger,
                people,
                sealed=sealed,
                bans_reach_sealed=bans_reach_sealed,
                may_reject=may_reject,
            )
        except ScoreOverflow:
            raise Problem("state_conflict", "This would make a total overflow 64 bits.") from None
        saved = ledger.save(people, self._now)
        self.changes += [(book, change) for change in saved.changes]
        transaction.on_commit(lambda: _show(saved.records), robust=True)

    def recount_everywhere(
        self, player: int, *, correct_final: bool = False, may_reject: bool = False
    ) -> None:
        """After a ban has begun or ended."""
        for mode_id in self.books:
            sealed = self.sealed_boards(mode_id, player) if correct_final else []
            seasons = {season for season, _ in sealed}
            self.recount(
                mode_id, [player], sealed=seasons, bans_reach_sealed=True, may_reject=may_reject
            )
        sql("owe_recount", player=player)
        transaction.on_commit(lambda: signals.players_changed.send(None))

    def sealed_boards(
        self, mode_id: int, player: int, event: int | None = None
    ) -> list[tuple[str, str]]:
        """The season and scope of each sealed board that the event, or any of theirs, bears on."""
        return sql("sealed_boards", mode=mode_id, player=player, event=event)

    def owe_revisions(self, actor: audit.Actor, reason: str) -> None:
        changed = {
            each.season.id
            for _, each in self.changes
            if each.season.is_sealed and changes_a_score(each)
        }
        for season_id in changed:
            request = {"actor": actor, "reason": reason}
            FinalizeRequest.objects.get_or_create(season_id=season_id or 0, defaults=request)


def _show(records: Records) -> None:
    for head in project.project(records):
        signals.index_doubted.send(None, board_id=head.id)


def end_due_exclusions(now: datetime) -> None:
    due = Exclusion.objects.filter(is_active=True, ends_at__lte=now)
    for player, game_id in set(due.values_list("player_id", "player__game_id")):
        with transaction.atomic():
            correction = Correction.of_player(player, now)
            if due.filter(player_id=player).update(is_active=False):
                correction.recount_everywhere(player, may_reject=True)
                audit.record(audit.SCHEDULE, game_id, "ban.end", "player", player=player)
