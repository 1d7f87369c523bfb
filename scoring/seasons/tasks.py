"""The wake-ups that move seasons on, and clear away deleted modes."""

from datetime import UTC, datetime

from boards import locks
from boards.locks import Job
from boards.restores import unless_holding
from foundation.workers.app import BACKGROUND, wake_up
from scoring import deletion, signals
from scoring.leagues import rollover
from scoring.seasons import finalize as finalizing
from scoring.seasons import lifecycle, review

SMALL, LARGE = 0, 1
LEAGUE_MOVERS = 2


@wake_up(BACKGROUND)
@unless_holding
def step_seasons() -> None:
    with locks.try_job(Job.STEP_SEASONS) as locked:
        if locked:
            lifecycle.step_due_seasons(_now())


@wake_up(BACKGROUND)
@unless_holding
def move_leagues() -> None:
    """Two workers may do this at once, so one slow league does not delay the others."""
    for number in range(LEAGUE_MOVERS):
        with locks.try_job(Job.LEAGUE_MOVER, number) as locked:
            if locked:
                rollover.move_due_leagues(_now)
                return


@wake_up(BACKGROUND)
@unless_holding
def review_seasons() -> None:
    with locks.try_job(Job.REVIEW) as locked:
        for season_id in review.due().values_list("id", flat=True) if locked else ():
            review.review(season_id)


@wake_up(BACKGROUND)
@unless_holding
def finalize(size_class: int) -> None:
    """Each size class takes one worker at most, however many seasons end at once."""
    with locks.try_job(Job.FINALIZER, size_class) as locked:
        if locked:
            finalizing.finalize_requested(_now, large=size_class == LARGE)


@wake_up(BACKGROUND, every_seconds=5)
@unless_holding
def release_grants() -> None:
    """A decision releases its own at once. This finds those that have waited long enough."""
    signals.releasing.send(None, now=_now())


@wake_up(BACKGROUND)
def purge() -> None:
    with locks.try_job(Job.PURGE) as locked:
        if locked:
            deletion.purge_deleted_modes()


def wake_finalizers() -> None:
    finalize.wake(SMALL)
    finalize.wake(LARGE)


def hurry() -> None:
    """For whoever has just changed a season by hand, and is waiting."""
    step_seasons.wake_soon(gap_seconds=0.1)
    finalize.wake_soon(SMALL, gap_seconds=0.1)


def _now() -> datetime:
    return datetime.now(UTC)
