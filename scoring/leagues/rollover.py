"""Moves players between tiers when a season ends, and seats those who scored before that was done.

The order that decides is that of the events received before the end. A player who has had one since
is counted again without it, so it does not matter how far the writer has got, and it need not wait.
"""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import datetime

import msgspec
from django.db import transaction

from boards import audit, locks
from boards.models import LeagueSeason, LeagueStage, Mode, RolloverRerun, Season
from boards.rules.leagues import League
from boards.rules.rulebook import OPEN, SCHEDULED, Rulebook, SeasonInfo
from boards.rules.seasons import announce_revision, own_mode
from foundation.stores.postgres import Statements, as_json, is_outage
from scoring.applying.mode_standings import ModeStandings
from scoring.applying.recount import load_player_details
from scoring.correcting import corrections
from scoring.indexing import places, project
from scoring.indexing.snapshots import one_snapshot
from scoring.leagues import in_time, placing, rerun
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
                break
        rerun.rerun_owed(mode_id)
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
            rulebook = _rulebook_with(Season.objects.select_related("mode__game").get(id=season.id))
            standings = ModeStandings(
                rulebook, [(player, season.slug) for player in players], whole=()
            )
            saved = standings.save(load_player_details(players, now := clock()), now)
        project.project(saved.records)


def _is_ready(season: Season, now: datetime) -> bool:
    has_ended = season.ends_at is not None and season.ends_at <= now
    named = _named(season) | {"at": in_time.deadline(season)}
    return has_ended and not sql("unapplied", **named)


@transaction.atomic
def _close(season: Season, now: datetime) -> bool:
    """From here on its end cannot move, and an event that is on its way in is timed again."""
    if not locks.try_own_mode(season.mode_id):
        return False
    rulebook = Rulebook(own_mode(season.mode_id), [])
    season.refresh_from_db()
    if season.state in (SCHEDULED, OPEN):
        lifecycle.catch_up(rulebook, season, now)
    announce_revision(season.mode_id)
    return True


@one_snapshot(of_events=True, writes=True)
def _roll_over(season_id: int, now: datetime) -> bool:
    season = Season.objects.select_related("mode__game").get(id=season_id)
    if not _is_ready(season, now):
        return False
    rulebook = _rulebook_with(season)
    if league := rulebook.league_of(SeasonInfo.of(season)):
        _move(rulebook, season, league)
    _enter(season, LeagueStage.ROLLED_OVER)
    # The changes that left these rows are in this snapshot. Later rows are not, and so they stay.
    RolloverRerun.objects.filter(season=season).delete()
    return True


def _move(rulebook: Rulebook, season: Season, league: League) -> None:
    late = {
        player: member or b""
        for part in _in_parts(in_time.late_players(season))
        for player, member in in_time.members(rulebook, season, part).items()
    }
    sql("make_room_to_sort")
    sql(
        "store_results",
        season=season.id,
        key_length=rulebook.ordering.key_length,
        late=as_json(late),
    )
    moving = [league.moving(count) for count in range(1, league.group_size + 1)]
    up, down = map(list, zip(*moving, strict=True))
    ((promoted, relegated),) = sql("move", **_named(season), tiers=league.tiers, up=up, down=down)
    LeagueSeason.objects.filter(season=season).update(
        rules=msgspec.to_builtins(league), deadline=in_time.deadline(season)
    )
    target, moved = f"{rulebook.mode}:{season.slug}", {"promoted": promoted, "relegated": relegated}
    audit.record(audit.SCHEDULE, rulebook.game_id, "season.rolled_over", target, **moved)


def _rulebook_with(season: Season) -> Rulebook:
    return Rulebook(season.mode, [season])


def _named(season: Season) -> dict[str, object]:
    return {"mode": season.mode_id, "season": season.id, "slug": season.slug, "at": season.ends_at}


def _in_parts(players: list[int]) -> Iterator[list[int]]:
    return (players[at : at + PLAYERS_AT_ONCE] for at in range(0, len(players), PLAYERS_AT_ONCE))
