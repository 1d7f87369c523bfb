"""Changing what counts after the fact. The caller becomes the writer of each mode for a moment.

So a correction is in the standings when its transaction commits, is ordered against the sealing of
a season, and can be previewed by rolling it back.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from boards import audit, locks, signals
from boards.models import Exclusion, Season
from boards.ranking.policies import ScoreOverflow
from boards.rules.rulebook import FINAL, REVIEW, Period, Rulebook, rulebooks
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements, as_json, is_outage
from scoring.applying import checks, team_limits
from scoring.applying.ledger import Ledger, Records, Saved, changes_a_score
from scoring.applying.recount import load_people, recount
from scoring.applying.sheets import Change
from scoring.correcting.verdicts import UNVERIFIED
from scoring.event_log import statuses
from scoring.event_log.events import EventRow, load_rows
from scoring.event_log.statuses import AWAITING_VERDICT, UNDER_REVIEW, VERIFIED, Status
from scoring.history import checkpoints
from scoring.indexing import project
from scoring.leagues.owing import owe_reruns
from scoring.models import FinalizeRequest
from scoring.signals import Hold, held
from scoring.verifying import drift

log = logging.getLogger(__name__)
sql = Statements(__file__)


class _Unchecked(NamedTuple):
    event: int
    player: int
    columns: list[int]
    achieved_at: datetime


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

    def load(self, row_ids: Sequence[int]) -> list[EventRow]:
        """The events as they stay until the commit. A verdict takes no writer's lock, but waits."""
        sql("lock_outcomes", events=as_json(row_ids))
        return load_rows(row_ids)

    def take_over(self, mode_id: int, events: Sequence[EventRow]) -> list[EventRow]:
        """Take the events from the writer, and give each the outcome it would have had from it.

        Otherwise one that is decided on its way in, and then restored, would dodge the checks.
        """
        row_ids = as_json([each.id for each in events])
        unchecked = {row[0] for row in sql("leave_inbox", mode=mode_id, events=row_ids)}
        unchecked.update(each.id for each in events if each.outcome == Status(VERIFIED))
        due = [
            _Unchecked(each.id, each.player, each.columns, each.achieved_at)
            for each in events
            if each.id in unchecked
        ]
        holds = checks.failures(self.books[mode_id], due)
        outcomes: dict[int, Status | None] = dict.fromkeys(unchecked)
        outcomes.update(self._hold(mode_id, list(holds.values())))
        return [each._replace(outcome=outcomes.get(each.id, each.outcome)) for each in events]

    def restore(self, mode_id: int, restored: Sequence[tuple[EventRow, Status | None]]) -> None:
        """Put outcomes back. An event whose review has begun meanwhile waits for no verdict."""
        statuses.set_outcomes((event.id, mode_id, outcome) for event, outcome in restored)
        waiting = [event for event, outcome in restored if outcome == AWAITING_VERDICT]
        reviewed = Season.objects.filter(
            mode_id=mode_id,
            slug__in={slug for event in waiting for slug in event.seasons},
            state__in=[REVIEW, *FINAL],
        )
        slugs = set(reviewed.values_list("slug", flat=True))
        late = [event for event in waiting if slugs.intersection(event.seasons)]
        self._hold(mode_id, [Hold(event.id, event.player, UNVERIFIED) for event in late])

    def _hold(self, mode_id: int, holds: list[Hold]) -> dict[int, Status]:
        outcomes = {hold.event: Status(UNDER_REVIEW, hold.reason) for hold in holds}
        if holds:
            statuses.set_outcomes((event, mode_id, each) for event, each in outcomes.items())
            held.send(None, book=self.books[mode_id], holds=holds)
        return outcomes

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
        people = load_people(players, self._now)

        def attempt(watched: Collection[str]) -> Saved:
            ledger = Ledger(
                book, wanted=(), whole=people.keys(), with_archives=bool(sealed) or with_archives
            )
            for slug in sealed:
                _claim_for_revision(book, ledger.seasons[slug])
            recount(
                ledger,
                people,
                sealed=sealed,
                bans_reach_sealed=bans_reach_sealed,
                may_reject=may_reject,
                watch=team_limits.Watch(book, watched, people),
            )
            return ledger.save(people, self._now)

        try:
            saved = team_limits.fitting([book], attempt)
        except ScoreOverflow:
            raise Problem("state_conflict", "This would make a total overflow 64 bits.") from None
        checkpoints.doubt(players)
        owe_reruns(book, players, sealed)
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
        teams = bool(self.books[mode_id].rules.teams)
        return sql("sealed_boards", mode=mode_id, player=player, event=event, teams=teams)

    def owe_revisions(self, actor: audit.Actor, reason: str) -> None:
        changed = defaultdict(set)
        for _, each in self.changes:
            if each.season.is_sealed and _changes_a_result(each):
                changed[each.season.id or 0].add(each.player)
        for season_id, players in changed.items():
            request = {"actor": actor, "reason": reason}
            owed, _ = FinalizeRequest.objects.get_or_create(season_id=season_id, defaults=request)
            owed.corrected_players = sorted(players.union(owed.corrected_players))
            owed.save(update_fields=["corrected_players"])


def _claim_for_revision(book: Rulebook, season: Period) -> None:
    named = f"{book}:{season.slug}"
    if not locks.keep_job_out(locks.Job.FINALIZE, season.id or 0):
        raise Problem("state_conflict", f"{named} is being finalized. Try again soon.")
    drift.refuse_revision_while_damaged(season.id or 0, named)


def _changes_a_result(change: Change) -> bool:
    """Final results hold metadata too, which an equal event of the same instant may replace."""
    old, new = (each and each.tally.metadata for each in (change.old, change.new))
    return changes_a_score(change) or old != new


def _show(records: Records) -> None:
    for head in project.project(records):
        signals.index_doubted.send(None, board_id=head.id)


def end_due_exclusions(now: datetime, **only: object) -> None:
    due = Exclusion.objects.filter(is_active=True, ends_at__lte=now, **only)
    for player, game_id in set(due.values_list("player_id", "player__game_id")):
        try:
            with transaction.atomic():
                correction = Correction.of_player(player, now)
                if due.filter(player_id=player).update(is_active=False):
                    correction.recount_everywhere(player, may_reject=True)
                    audit.record(audit.SCHEDULE, game_id, "ban.end", "player", player=player)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("The ban of player %s could not end, and will be tried again", player)
