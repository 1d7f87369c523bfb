"""Moves players between tiers when a season ends, and seats those who scored before that was done.

The order that decides is that of the events received before the end. A player who has had one since
is counted again without it, so it does not matter how far the writer has got, and it need not wait.
"""

import logging
import struct
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction

from boards import audit, locks, names
from boards.models import LeagueSeason, LeagueStage, Mode, Season
from boards.ranking.policies import ScoreOverflow
from boards.rules.rulebook import OPEN, SCHEDULED, Period, Rulebook
from boards.rules.seasons import announce_revision, own_mode
from leaderboard_site.stores.postgres import Statements, as_json, is_outage
from scoring.applying.ledger import Ledger
from scoring.applying.recount import load_people, recount
from scoring.correcting import corrections
from scoring.event_log import statuses
from scoring.indexing import places, project
from scoring.indexing.snapshots import one_snapshot
from scoring.leagues import placing
from scoring.seasons import lifecycle

log = logging.getLogger(__name__)
sql = Statements(__file__)

PLAYERS_AT_ONCE = 2_000
# A league that fails waits so long, and so many times as long as the attempt took.
RETRY_AFTER_SECONDS, PAUSE_FACTOR = 10, 4


def move_due_leagues(clock: Callable[[], datetime]) -> None:
    """The smallest league first. One that another worker has is passed over."""
    for mode_id, season_ids in sql("due", now=clock()):
        with locks.try_job(locks.Job.MOVE_LEAGUE, mode_id) as locked:
            if locked and not places.is_paused(f"league:{mode_id}"):
                _move_or_pause(mode_id, season_ids, clock)


def _move_or_pause(mode_id: int, season_ids: list[int], clock: Callable[[], datetime]) -> None:
    """The oldest season first, so that one call makes up for any number of missed ones."""
    started = time.monotonic()
    owed = LeagueSeason.objects.filter(season_id__in=season_ids, stage__lt=LeagueStage.ROLLED_OVER)
    try:
        for row in owed.select_related("season__mode__game").order_by("season__starts_at"):
            if lifecycle.has_stalled_writer(mode_id) or not _move_on(row, clock):
                return
    except Exception as error:
        if is_outage(error):
            raise
        if not Mode.objects.filter(id=mode_id).exists():
            return
        log.exception("The league of mode %s failed, and will be tried again", mode_id)
        spent = time.monotonic() - started
        places.pause(f"league:{mode_id}", RETRY_AFTER_SECONDS + PAUSE_FACTOR * spent)


def _move_on(row: LeagueSeason, clock: Callable[[], datetime]) -> bool:
    """Says whether the season has rolled over."""
    season = row.season
    if row.stage == LeagueStage.WAITING:
        with transaction.atomic():
            locks.become_writer(season.mode_id)  # So no batch that saw it waiting commits later.
            placing.enrol_seasons(season.mode_id, season.every)
            if not placing.may_form_groups(season, clock()):
                return False
            _enter(season, LeagueStage.CATCHING_UP)
    if row.stage < LeagueStage.RUNNING:
        _seat_those_who_waited(season, clock)
        _enter(season, LeagueStage.RUNNING)
    now = clock()
    season.refresh_from_db(fields=["ends_at"])
    if not (_is_ready(season, now) and _close(season, now)):
        return False
    # After an outage, their own task may run second.
    corrections.end_due_exclusions(now, player__game_id=season.mode.game_id)
    return _roll_over(season.id, now)


def _enter(season: Season, stage: LeagueStage) -> None:
    LeagueSeason.objects.filter(season=season).update(stage=stage)


def _seat_those_who_waited(season: Season, clock: Callable[[], datetime]) -> None:
    for players in _in_parts([row[0] for row in sql("unplaced", season=season.id)]):
        with transaction.atomic():
            locks.correct_modes([season.mode_id])
            book = _book_with(Season.objects.select_related("mode__game").get(id=season.id))
            ledger = Ledger(book, [(player, season.slug) for player in players], whole=())
            saved = ledger.save(load_people(players, now := clock()), now)
        project.project(saved.records)


def _is_ready(season: Season, now: datetime) -> bool:
    has_ended = season.ends_at is not None and season.ends_at <= now
    return has_ended and not sql("unapplied", **_named(season))


@transaction.atomic
def _close(season: Season, now: datetime) -> bool:
    """From here on its end cannot move, and an event that is on its way in is timed again."""
    if not locks.try_own_mode(season.mode_id):
        return False
    book = Rulebook(own_mode(season.mode_id), [])
    season.refresh_from_db()
    if season.state in (SCHEDULED, OPEN):
        lifecycle.catch_up(book, season, now)
    announce_revision(season.mode_id)
    return True


@one_snapshot(of_events=True, writes=True)
def _roll_over(season_id: int, now: datetime) -> bool:
    season = Season.objects.select_related("mode__game").get(id=season_id)
    if not _is_ready(season, now):
        return False
    book = _book_with(season)
    if league := book.league_of(Period.of(season)):
        sql("make_room_to_sort")
        late = _late_events(season)
        members = [
            each for part in _in_parts(list(late)) for each in _at_the_end(book, season, part, late)
        ]
        ((promoted, relegated),) = sql(
            "move",
            **_named(season),
            late=as_json(members),
            tiers=league.tiers,
            size=league.group_size,
            promote=league.promote,
            relegate=league.relegate,
        )
        target, moved = f"{book.mode}:{season.slug}", {"promoted": promoted, "relegated": relegated}
        audit.record(audit.SCHEDULE, book.game_id, "season.rolled_over", target, **moved)
    _enter(season, LeagueStage.ROLLED_OVER)
    return True


def _late_events(season: Season) -> dict[int, list[int]]:
    """Their row IDs, by player."""
    skew, corrected = names.MAX_CLOCK_SKEW, statuses.CORRECTED.reason
    return dict(sql("late_events", **_named(season), skew=skew, corrected=corrected))


def _at_the_end(
    book: Rulebook, season: Season, players: Sequence[int], late: Mapping[int, list[int]]
) -> Iterator[object]:
    """Each one's member without their late events; null if they had no others."""
    ledger = Ledger(book, [(player, season.slug) for player in players], whole=())
    people = load_people(players, season.ends_at or names.END_OF_TIME)

    def count(some: Sequence[int]) -> None:
        chosen = {player: people[player] for player in some}
        without = [event for player in some for event in late[player]]
        recount(ledger, chosen, sealed=[season.slug], may_reject=False, without=without)

    try:
        count(players)
    except ScoreOverflow:
        for player in players:
            with suppress(ScoreOverflow):
                count([player])
    for player in players:
        tally, member = ledger.sheet(player, season.slug).tallies.get(names.GLOBAL), None
        with suppress(struct.error):  # No standing equals a total that overflows.
            if tally:
                who = people[player].identity
                member = book.ordering.member(tally.columns, tally.achieved_at, who)
        yield {"player": player, "member": member}


def _book_with(season: Season) -> Rulebook:
    return Rulebook(season.mode, [season])


def _named(season: Season) -> dict[str, object]:
    return {"mode": season.mode_id, "season": season.id, "slug": season.slug, "at": season.ends_at}


def _in_parts(players: list[int]) -> Iterator[list[int]]:
    return (players[at : at + PLAYERS_AT_ONCE] for at in range(0, len(players), PLAYERS_AT_ONCE))
