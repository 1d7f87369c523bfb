"""Owed checks and repairs: the jobs that staff ask for, and all drift that can be repaired."""

import logging
import time
from typing import NamedTuple

from django.db import transaction
from django.db.models.functions import Now
from redis import RedisError

from boards import audit, confirmation, locks
from boards.locks import Job
from boards.models import Board, Season
from foundation.http.problems import Problem, invalid
from foundation.stores.postgres import Statements, is_outage
from scoring.indexing import pacing
from scoring.models import Upkeep, UpkeepJob
from scoring.verifying.jobs import SeasonJob

log = logging.getLogger(__name__)
sql = Statements(__file__)

# Each size class has its own worker, so a large season's recount keeps no small one waiting.
SMALL, LARGE = 0, 1
LARGE_ENTRY_COUNT = 50_000
PROGRESS_SECONDS = 0.5
RETRY_AFTER_SECONDS = 60


def facts_of(asked: Upkeep | None) -> confirmation.Facts:
    """A new job replaces the last job's report, so the confirmation shows that it has been seen."""
    return {"the board's last upkeep": asked and [asked.job, asked.actor, asked.finished_at]}


@transaction.atomic
def ask(actor: audit.Actor, board: Board, job: str, confirmed: str | None = None) -> None:
    if job not in UpkeepJob.values:
        raise invalid("job", f"must be one of {', '.join(UpkeepJob.values)}")
    confirmation.check(
        confirmed, facts_of(Upkeep.objects.select_for_update().filter(board=board).first())
    )
    Upkeep.objects.filter(board=board, finished_at__isnull=False).delete()
    owed, _ = Upkeep.objects.get_or_create(board=board, defaults={"job": job, "actor": actor})
    if owed.job != job:
        detail = f"“{owed.get_job_display()}” is under way on this board. Wait for it to finish."
        raise Problem("state_conflict", detail)


class _Owed(NamedTuple):
    size_class: int
    season_id: int
    board_id: int | None  # The board of a job that staff asked for, or None to repair drift.


def _owed() -> list[_Owed]:
    return list(map(_Owed._make, sql("owed", large=LARGE_ENTRY_COUNT)))


def owed_size_classes() -> set[int]:
    return {each.size_class for each in _owed()}


def run_owed(size_class: int) -> None:
    """The caller holds the size class's `UPKEEP` lock."""
    has_work = True
    while has_work:
        owed = [each for each in _owed() if each.size_class == size_class]
        for _, season_id, board_id in owed:
            season = Season.objects.select_related("mode__game").filter(id=season_id).first()
            if season and board_id:
                _run_asked_job(season, board_id)
            elif season:
                _repair(season)
        # Staff may have asked for more meanwhile. Drift that is left waits for the next sweep.
        has_work = any(each.board_id for each in owed)


def _repair(season: Season) -> None:
    with locks.try_job(Job.RECOUNT, season.id) as locked:
        if not locked or pacing.is_paused(f"repair-drift:{season.id}"):
            return
        try:
            SeasonJob(audit.SCHEDULE, season).repair_drift()
        except Exception as error:
            _explain(error, season)
            pacing.pause(f"repair-drift:{season.id}", RETRY_AFTER_SECONDS)


def _run_asked_job(season: Season, board_id: int) -> None:
    row = Upkeep.objects.filter(board_id=board_id, finished_at=None)
    asked = row.values_list("job", "actor", "board__scope").first()
    if asked is None:
        return
    kind, actor, scope = asked
    written_at = 0.0

    def progress(step: str, done: int, total: int) -> None:
        nonlocal written_at
        if time.monotonic() - written_at >= PROGRESS_SECONDS:
            row.update(step=step, done=done, total=total)
            written_at = time.monotonic()

    job = SeasonJob(audit.Actor(actor), season, scope, progress)
    try:
        is_sound, failure = job.run(kind), []
    except Exception as error:
        is_sound, failure = False, [_explain(error, season)]
    report = [*job.findings.lines(str(season), with_players=False), *failure]
    row.update(finished_at=Now(), is_sound=is_sound, report=report)


def _explain(error: Exception, season: Season) -> str:
    """Returns a line for the report. An outage is raised again, so that the work stays owed."""
    if isinstance(error, RedisError) or is_outage(error):
        raise error
    if isinstance(error, Problem):
        log.warning("%s", error.detail)
        return error.detail
    log.error("The upkeep of %s failed", season, exc_info=error)
    return "It failed. The background worker's log says why."
