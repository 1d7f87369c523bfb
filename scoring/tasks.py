"""Celery tasks. Each is only a wake-up, and is safe to lose, repeat or run twice at once."""

import logging
from datetime import UTC, datetime
from typing import Any

from redis import RedisError

from foundation.workers.app import BACKGROUND, SCORES, wake_up
from scoring import sweep as sweeping
from scoring.applying.drain import drain_once
from scoring.correcting import corrections
from scoring.history import partitions, pruning
from scoring.indexing import outbox, strays
from scoring.indexing import patrol as patrolling
from scoring.indexing import repair as repairing
from scoring.indexing.outbox import StoredBoard
from scoring.seasons import tasks as season_tasks
from scoring.verifying import doubts, sampling, upkeep
from scoring.webhooks import tasks as webhook_tasks

log = logging.getLogger(__name__)


@wake_up(SCORES)
def drain() -> None:
    # A task that queues its successor, where it might loop, lets sweeps in between.
    if drain_once(_repair_index):
        drain.wake()


@wake_up(SCORES, every_seconds=0.5)
def sweep() -> None:
    owed = sweeping.sweep(datetime.now(UTC))
    for is_owed, wake in [
        (owed.draining, drain.wake),
        (owed.patrolling, patrol.wake),
        (owed.opening or owed.stepping, season_tasks.step_seasons.wake),
        # At a midnight that many modes share, turning them all over comes first.
        (owed.reviewing and not owed.opening, season_tasks.review_seasons.wake),
        (owed.rolling_over, season_tasks.move_leagues.wake),
        (owed.unbanning, end_bans.wake),
        (owed.finalizing and not owed.opening, season_tasks.wake_finalizers),
        (owed.purging, season_tasks.purge.wake),
        (owed.sending, webhook_tasks.send.wake),
    ]:
        if is_owed:
            wake()
    for board_id in owed.board_ids:
        repair.wake(board_id)


@wake_up(BACKGROUND)
def repair(board_id: int, is_doubted: bool = False) -> None:
    for board in outbox.load_boards([board_id]):
        is_unexplained = is_doubted and doubts.is_unexplained(board)
        repairing.repair(board)
        if is_unexplained and doubts.search(board):
            _wake_upkeep()


@wake_up(BACKGROUND, every_seconds=5)
def patrol() -> None:
    suspects = patrolling.suspects()
    for board in suspects:
        _repair_index(board)
    if len(suspects) > patrolling.BOARDS_PER_ROUND / 2:  # Redis has lost many, so press on.
        patrol.wake()
        return
    if strays.is_owed():
        remove_strays.wake()
    _wake_upkeep()
    if sampling.sample_when_due():
        _wake_upkeep()


@wake_up(BACKGROUND)
def keep_up(size_class: int) -> None:
    upkeep.work_off(size_class)


@wake_up(BACKGROUND)
def remove_strays() -> None:
    strays.remove_some()
    if strays.is_owed():
        remove_strays.wake()


@wake_up(SCORES)
def end_bans() -> None:
    corrections.end_due_exclusions(datetime.now(UTC))


@wake_up(BACKGROUND, every_seconds=20)
def tidy() -> None:
    sweeping.tidy()
    partitions.tend()
    pruning.clear_up_after_the_dead()


def _wake_upkeep() -> None:
    for size_class in upkeep.owed_size_classes():
        keep_up.wake(size_class)


def _repair_index(board: StoredBoard) -> None:
    if board.player_count > repairing.QUICK_PLAYER_COUNT:
        repair.wake(board.id)
        return
    try:
        repairing.repair(board)
    except RedisError as error:
        log.warning("Redis did not take the index of board %s: %s", board.id, error)


def on_players_changed(**_: Any) -> None:
    drain.wake_soon(gap_seconds=0.02)


def on_index_doubted(board_id: int, **_: Any) -> None:
    repair.wake_soon(board_id, True, gap_seconds=0.5)
