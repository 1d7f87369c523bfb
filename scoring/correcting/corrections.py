"""Changing what counts after the fact. The caller becomes the writer of each mode for a moment.

So a correction is in the standings when its transaction commits, is ordered against the sealing of
a season, and can be previewed by rolling it back.

A change to a player of many modes does that for the first few. In each of the others it leaves an
inbox item, and no season of that mode is sealed before the mode's writer has recounted the player.
Likewise it corrects only their latest few final seasons, and its caller owes the others.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from boards import audit, locks, wakeups
from boards.models import Exclusion, Player, Season
from boards.policies.aggregate import ScoreOverflow
from boards.rules.rulebook import FINAL, REVIEW, Rulebook, rulebook_cache
from boards.scopes import KINDS
from boards.scopes.kind import EventParts
from foundation.http.problems import Problem
from foundation.stores.postgres import Statements, as_json, is_outage
from scoring.applying import checks, mode_standings
from scoring.applying.holds import NewHold, add_holds
from scoring.applying.league_reruns import owe_reruns
from scoring.applying.mode_standings import (
    ModeStandings,
    Records,
    Saved,
    load_player_details,
)
from scoring.applying.player_standings import Change
from scoring.applying.recount import Recount, recount
from scoring.applying.teams.overflow import OverflowGuard, save_within_limits
from scoring.correcting import postponed
from scoring.correcting.verdicts import UNVERIFIED
from scoring.event_log import statuses
from scoring.event_log.events import EventRow, load_rows
from scoring.event_log.statuses import AWAITING_VERDICT, UNDER_REVIEW, VERIFIED, Status
from scoring.history import checkpoints
from scoring.indexing import drift, project
from scoring.models import FinalizeRequest

log = logging.getLogger(__name__)
sql = Statements(__file__)

# Each mode and each sealed season takes a few locks, and PostgreSQL's lock table is small.
MODES_AT_ONCE = 100
SEASONS_AT_ONCE = 100


class _Unchecked(NamedTuple):
    event: int
    player: int
    columns: list[int]
    achieved_at: datetime


class SealedBoard(NamedTuple):
    mode_id: int
    season: str
    board_id: str


class Correction:
    """Made inside a transaction, before any row is locked."""

    def __init__(self, mode_ids: Iterable[int], now: datetime) -> None:
        wanted = list(set(mode_ids))
        locks.correct_modes(wanted)
        self.rulebooks = {rulebook.mode_id: rulebook for rulebook in rulebook_cache.current(wanted)}
        self.changes: list[tuple[Rulebook, Change]] = []
        # For `of_player`: the player, their modes that are left to the writers, and the row IDs of
        # their sealed seasons that are left to the caller.
        self.player = 0
        self.later_modes: list[int] = []
        self.later_seasons: list[int] = []
        self._now = now

    @classmethod
    def of_player(cls, player: int, now: datetime, *, correct_final: bool = False) -> "Correction":
        """Lock the player's first modes, for `recount_everywhere`."""
        played = _modes_played(player)
        if len(played) > MODES_AT_ONCE:
            locks.keep_seasons_unsealed(Player.objects.values_list("game_id").get(id=player)[0])
            if correct_final:  # A preview should show the latest prizes.
                latest = sql("sealed_seasons_played", player=player)[:SEASONS_AT_ONCE]
                played = list(dict.fromkeys([*(mode_id for _, mode_id, _ in latest), *played]))
        correction = cls(played[:MODES_AT_ONCE], now)
        correction.player, correction.later_modes = player, played[MODES_AT_ONCE:]
        return correction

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
        holds = checks.failures(self.rulebooks[mode_id], due)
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
        self._hold(mode_id, [NewHold(event.id, event.player, UNVERIFIED) for event in late])

    def _hold(self, mode_id: int, holds: list[NewHold]) -> dict[int, Status]:
        outcomes = {hold.event: Status(UNDER_REVIEW, hold.reason) for hold in holds}
        if holds:
            statuses.set_outcomes((event, mode_id, each) for event, each in outcomes.items())
            add_holds(self.rulebooks[mode_id], holds)
        return outcomes

    def recount(
        self,
        mode_id: int,
        players: Collection[int],
        *,
        sealed: Collection[str] = (),
        bans_reach_sealed: bool = False,
        may_reject: bool = False,
    ) -> None:
        """`recount_all`, for one mode."""
        self.recount_all(
            {mode_id: players},
            sealed={mode_id: sealed},
            bans_reach_sealed=bans_reach_sealed,
            may_reject=may_reject,
        )

    def recount_all(
        self,
        players: Mapping[int, Collection[int]],
        *,
        sealed: Mapping[int, Collection[str]] | None = None,
        bans_reach_sealed: bool = False,
        may_reject: bool = False,
        with_archives: bool = False,
    ) -> None:
        """Takes players, and sealed seasons, by mode. See `recount` and `ModeStandings`.

        After naming sealed seasons, call `owe_revisions`.
        """
        rulebooks = [
            rulebook for mode_id, rulebook in self.rulebooks.items() if players.get(mode_id)
        ]
        if not rulebooks:
            return
        slugs = {
            rulebook.mode_id: (sealed or {}).get(rulebook.mode_id, ()) for rulebook in rulebooks
        }
        everyone = load_player_details(
            {each for own in players.values() for each in own}, self._now
        )

        def prepare(rulebook: Rulebook, guarded: Collection[str]) -> Recount:
            players_of_mode = {player: everyone[player] for player in players[rulebook.mode_id]}
            is_archive_wanted = with_archives or bool(slugs[rulebook.mode_id])
            standings = ModeStandings(
                rulebook, players_of_mode, whole=players_of_mode, with_archives=is_archive_wanted
            )
            guard = OverflowGuard(rulebook, guarded, players_of_mode)
            return Recount(standings, players_of_mode, slugs[rulebook.mode_id], guard)

        def attempt(guarded: Collection[str]) -> Saved:
            modes = [prepare(rulebook, guarded) for rulebook in rulebooks]
            mode_standings.load([each.standings for each in modes])
            for each in modes:
                for slug in each.sealed:
                    name = f"{each.standings.rulebook}:{slug}"
                    claim_for_revision(each.standings.seasons[slug].id or 0, name)
            recount(
                modes,
                "reject_events" if may_reject else "raise",
                bans_reach_sealed=bans_reach_sealed,
            )
            return mode_standings.save([each.standings for each in modes], self._now)

        try:
            saved = save_within_limits(rulebooks, attempt)
        except ScoreOverflow:
            raise Problem("state_conflict", "This would make a total overflow 64 bits.") from None
        checkpoints.doubt(everyone)
        for rulebook in rulebooks:
            owe_reruns(rulebook, players[rulebook.mode_id], slugs[rulebook.mode_id])
        self.changes += [(self.rulebooks[each.season.mode_id or 0], each) for each in saved.changes]
        transaction.on_commit(lambda: _show(saved.records), robust=True)

    def recount_or_postpone(self, mode_id: int, players: set[int]) -> None:
        """For a part of a bulk decision, which must end by taking up what is `postponed`."""
        if busy := postponed.postpone_busy(mode_id, players):
            checkpoints.doubt(busy)
        self.recount(mode_id, players - busy, may_reject=True)

    def recount_everywhere(
        self, player: int, *, correct_final: bool = False, may_reject: bool = False
    ) -> None:
        """After a ban has begun or ended, or an erasure."""
        sealed, room = defaultdict(set), SEASONS_AT_ONCE
        to_correct = sql("sealed_seasons_played", player=player) if correct_final else []
        for season_id, mode_id, slug in to_correct:
            if room and mode_id in self.rulebooks:
                sealed[mode_id].add(slug)
                room -= 1
            else:
                self.later_seasons.append(season_id)
        self.recount_all(
            {mode_id: [player] for mode_id in self.rulebooks},
            sealed=sealed,
            bans_reach_sealed=True,
            may_reject=may_reject,
        )
        sql("owe_recount", player=player, later_modes=as_json(self.later_modes))
        transaction.on_commit(wakeups.after_player_change)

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


def _modes_played(player: int) -> list[int]:
    return [mode_id for (mode_id,) in sql("modes_played", player=player)]


def modes_in_parts(player: int) -> Iterator[list[int]]:
    """All that the player has played, as many at a time as one `Correction` should hold."""
    played = _modes_played(player)
    return (played[at : at + MODES_AT_ONCE] for at in range(0, len(played), MODES_AT_ONCE))


def is_recount_owed(player: int, mode_ids: list[int]) -> bool:
    """Whether a recount of the player is still owed in these modes, or in any sealed season."""
    return bool(sql("is_recount_owed", player=player, modes=as_json(mode_ids))[0][0])


def sealed_boards(player: int, event: int | None = None) -> list[SealedBoard]:
    """The boards of sealed seasons that the event bears on, or else any event of the player's."""
    reads_metadata = any(kind.reads_metadata for kind in KINDS)
    rows = sql("sealed_seasons", player=player, event=event, reads_metadata=reads_metadata)
    mode_ids = list({mode_id for mode_id, *_ in rows})
    rulebooks = {each.mode_id: each for each in rulebook_cache.current(mode_ids)} if rows else {}
    found = {
        SealedBoard(mode_id, season, str(rulebook.board_id(season, scope)))
        for mode_id, season, players_scopes, *parts in rows
        if (rulebook := rulebooks.get(mode_id))
        for scope in rulebook.scopes.changed_by(EventParts(*parts), players_scopes)
    }
    return sorted(found)


def claim_for_revision(season_id: int, name: str) -> None:
    """Keep finalizing and repairs out of a sealed season until the commit, or raise a `Problem`."""
    if not locks.keep_job_out(locks.Job.FINALIZE, season_id):
        raise Problem("state_conflict", f"{name} is being finalized. Try again soon.")
    drift.refuse_revision_while_damaged(season_id, name)


def _changes_a_result(change: Change) -> bool:
    """Final results hold metadata too, which an equal event of the same instant may replace."""
    old, new = (each and each.aggregate.metadata for each in (change.old, change.new))
    return change.changes_score or old != new


def _show(records: Records) -> None:
    for board in project.project(records):
        wakeups.after_unusable_index(board.id)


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
