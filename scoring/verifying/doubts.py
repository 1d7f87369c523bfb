"""Handles a *doubt*: a reader's report that it could not use an index.

Usually the index's meta key shows why. If it does not, every entry of the index is checked.
"""

import time

from boards import audit
from boards.models import Board
from scoring.indexing import health, pacing
from scoring.indexing.outbox import StoredBoard
from scoring.verifying import sampling
from scoring.verifying.jobs import SeasonJob

# A doubt may be older than the repair that has answered it. So a board with more players than this
# is searched only if it is doubted again, at least `SECOND_DOUBT_SECONDS` later.
SEARCHED_AT_ONCE_PLAYER_COUNT = 20_000
SECOND_DOUBT_SECONDS = 1
REMEMBERED_SECONDS = 60
# After a search that finds nothing, the next one waits this many times as long as it took.
PAUSE_FACTOR = 20
SLOW_ENTRIES_A_SECOND = 20_000


def is_unexplained(board: StoredBoard) -> bool:
    """Whether the index's meta key shows nothing wrong. Ask this before repairing the index."""
    (state,) = health.states([board])
    if not board.is_indexed or state.layout is None or not board.is_suited_by(state.layout):
        return False
    is_current = state.version == state.highest_seen
    return is_current and state.run_id == health.present_run(board.key_prefix)


def search(stored_board: StoredBoard) -> bool:
    """Returns whether drift was found."""
    if not _is_due(stored_board):
        return False
    board = Board.objects.select_related("season__mode__game").filter(id=stored_board.id).first()
    if board is None:
        return False
    started = time.monotonic()
    job = SeasonJob(audit.SCHEDULE, board.season, board.scope)
    job.check_indexes(patiently=False)
    sampling.record(board.season_id, job.findings)
    spent = time.monotonic() - started
    pacing.pause(f"search:{stored_board.id}", spent * (1 if job.findings.counts else PAUSE_FACTOR))
    return bool(job.findings.counts)


def _is_due(board: StoredBoard) -> bool:
    is_large = board.player_count > SEARCHED_AT_ONCE_PLAYER_COUNT
    if is_large and pacing.take_turn(f"doubted:{board.id}", REMEMBERED_SECONDS):
        pacing.pause(f"search:{board.id}", SECOND_DOUBT_SECONDS)
        return False
    # If this process dies, the turn expires in about the time that the search would have taken.
    return pacing.take_turn(f"search:{board.id}", 1 + board.player_count / SLOW_ENTRIES_A_SECOND)
