"""Celery tasks. Each is only a wake-up, and is safe to lose, repeat or run twice at once."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from celery import Task
from redis import RedisError

from boards import locks, wakeups
from boards.locks import Job
from boards.restores import unless_holding
from foundation.regions import fence
from foundation.stores import redis
from foundation.stores.postgres import DATABASE_DOWN, reconnecting
from foundation.workers.app import app
from foundation.workers.wakeups import WakeUp
from scoring import deletion
from scoring import sweep as sweeping
from scoring.applying.drain import drain_once
from scoring.correcting import corrections
from scoring.history import partitions, pruning
from scoring.indexing import outbox, sole_redis, strays
from scoring.indexing import patrol as patrolling
from scoring.indexing import repair as repairing
from scoring.indexing.outbox import StoredBoard
from scoring.leagues import rollover
from scoring.review import withholding
from scoring.seasons import finalize as finalizing
from scoring.seasons import lifecycle, review
from scoring.verifying import doubts, sampling, upkeep
from scoring.webhooks import attempts, sender

log = logging.getLogger(__name__)

LEAGUE_MOVERS = 2


def task(wake_up: WakeUp) -> Callable[[Callable[..., None]], "Task[Any, None]"]:
    """Make a function the Celery task that `wake_up` names."""

    def declare(work: Callable[..., None]) -> "Task[Any, None]":
        def run(*args: int) -> None:
            if not fence.may_write():  # In a region that cannot write, workers stand by.
                return
            try:
                redis.common.send([(b"DEL", wake_up.queued_key(args))])
                if reconnecting(sole_redis.hold, ()):
                    reconnecting(work, args)
            except (RedisError, *DATABASE_DOWN) as error:
                log.warning("%s stopped, and its work stays owed: %s", wake_up.name, error)

        declared = app.task(name=wake_up.name, lazy=False, wake_up=wake_up)(run)
        if seconds := wake_up.every_seconds:
            # One that could not run in time is dropped, since the next does the same.
            app.add_periodic_task(seconds, declared.s(), expires=max(seconds, 2))
        return declared

    return declare


@task(wakeups.DRAIN)
def drain() -> None:
    # A task that queues its successor, where it might loop, lets sweeps in between.
    if drain_once(_repair_index):
        wakeups.DRAIN.wake()


@task(wakeups.SWEEP)
def sweep() -> None:
    owed = sweeping.sweep(_now())
    for is_owed, wake_up in [
        (owed.draining, wakeups.DRAIN),
        (owed.patrolling, wakeups.PATROL),
        (owed.opening or owed.stepping, wakeups.STEP_SEASONS),
        # At a midnight that many modes share, opening their new seasons comes first.
        (owed.reviewing and not owed.opening, wakeups.REVIEW_SEASONS),
        (owed.rolling_over, wakeups.MOVE_LEAGUES),
        (owed.unbanning, wakeups.END_BANS),
        (owed.purging, wakeups.PURGE),
        (owed.sending, wakeups.SEND_WEBHOOKS),
    ]:
        if is_owed:
            wake_up.wake()
    if owed.finalizing and not owed.opening:
        wakeups.FINALIZE.wake(wakeups.SMALL_SEASONS)
        wakeups.FINALIZE.wake(wakeups.LARGE_SEASONS)
    for board_id in owed.board_ids:
        wakeups.REPAIR.wake(board_id)


@task(wakeups.REPAIR)
def repair(board_id: int, is_doubted: bool = False) -> None:
    for board in outbox.load_boards([board_id]):
        is_unexplained = is_doubted and doubts.is_unexplained(board)
        repairing.repair(board)
        if is_unexplained and doubts.search(board):
            _wake_upkeep()


@task(wakeups.PATROL)
def patrol() -> None:
    suspects = patrolling.suspects()
    for board in suspects:
        _repair_index(board)
    if len(suspects) > patrolling.BOARDS_PER_ROUND / 2:  # Redis has lost many, so press on.
        wakeups.PATROL.wake()
        return
    if strays.is_owed():
        wakeups.REMOVE_STRAYS.wake()
    _wake_upkeep()
    if sampling.sample_when_due():
        _wake_upkeep()


@task(wakeups.KEEP_UP)
def keep_up(size_class: int) -> None:
    upkeep.work_off(size_class)


@task(wakeups.REMOVE_STRAYS)
def remove_strays() -> None:
    strays.remove_some()
    if strays.is_owed():
        wakeups.REMOVE_STRAYS.wake()


@task(wakeups.END_BANS)
def end_bans() -> None:
    corrections.end_due_exclusions(_now())


@task(wakeups.TIDY)
def tidy() -> None:
    sweeping.tidy()
    partitions.tend()
    pruning.clear_up_after_the_dead()


@task(wakeups.STEP_SEASONS)
@unless_holding
def step_seasons() -> None:
    with locks.try_job(Job.STEP_SEASONS) as locked:
        if locked:
            lifecycle.step_due_seasons(_now())


@task(wakeups.MOVE_LEAGUES)
@unless_holding
def move_leagues() -> None:
    """Two workers may do this at once, so one slow league does not delay the others."""
    for number in range(LEAGUE_MOVERS):
        with locks.try_job(Job.LEAGUE_MOVER, number) as locked:
            if locked:
                rollover.move_due_leagues(_now)
                return


@task(wakeups.REVIEW_SEASONS)
@unless_holding
def review_seasons() -> None:
    with locks.try_job(Job.REVIEW) as locked:
        for season_id in review.due().values_list("id", flat=True) if locked else ():
            review.review(season_id)


@task(wakeups.FINALIZE)
@unless_holding
def finalize(size_class: int) -> None:
    """Each size class takes one worker at most, however many seasons end at once."""
    with locks.try_job(Job.FINALIZER, size_class) as locked:
        if locked:
            finalizing.finalize_requested(_now, large=size_class == wakeups.LARGE_SEASONS)


@task(wakeups.RELEASE_GRANTS)
@unless_holding
def release_grants() -> None:
    """A decision releases its own at once. This finds those that have waited long enough."""
    withholding.release_due(_now())


@task(wakeups.PURGE)
def purge() -> None:
    with locks.try_job(Job.PURGE) as locked:
        if locked:
            deletion.purge_deleted_modes()


@task(wakeups.SEND_WEBHOOKS)
@unless_holding
def send_webhooks() -> None:
    sender.send_due()


@task(wakeups.FORGET_DELIVERIES)
def forget_deliveries() -> None:
    attempts.forget_old(_now())


def _now() -> datetime:
    return datetime.now(UTC)


def _wake_upkeep() -> None:
    for size_class in upkeep.owed_size_classes():
        wakeups.KEEP_UP.wake(size_class)


def _repair_index(board: StoredBoard) -> None:
    if board.player_count > repairing.QUICK_PLAYER_COUNT:
        wakeups.REPAIR.wake(board.id)
        return
    try:
        repairing.repair(board)
    except RedisError as error:
        log.warning("Redis did not take the index of board %s: %s", board.id, error)
