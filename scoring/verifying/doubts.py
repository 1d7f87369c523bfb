"""Handles a *doubt*: a reader's report that it could not use an index.

Usually the index's meta key shows why. If it does not, every entry of the index is checked.
"""

import time

from boards.models import Board
from scoring.indexing import health, pacing
from scoring.indexing.outbox import StoredBoard
from scoring.indexing.snapshots import no_progress
from scoring.verifying import sampling
from scoring.verifying.findings import Findings
from scoring.verifying.index_check import IndexCheck, IndexMoved

# A doubt may be older than the repair that has answered it. So a board with more players than this
# is searched only if it is doubted again, at least `SECOND_DOUBT_SECONDS` later.
SEARCHED_AT_ONCE_PLAYER_COUNT = 20_000
SECOND_DOUBT_SECONDS = 1
REMEMBERED_SECONDS = 60
# After a search that finds nothing, the next search waits this multiple of the time taken.
PAUSE_FACTOR = 20
SLOW_ENTRIES_A_SECOND = 20_000


def is_unexplained(board: StoredBoard) -> bool:
    """Whether the index's meta key shows nothing wrong. Ask this before repairing the index."""
    (state,) = health.states([board])
    if not board.is_indexed or state.layout is None or not board.is_suited_by(state.layout):
        return False
    is_current = state.version == state.highest_seen
    return is_current and state.run_id == health.present_run(board.key_prefix)


def search(board: StoredBoard) -> bool:
    """Returns whether drift was found. An index that is lost or replaced meanwhile shows none."""
    seasons = Board.objects.filter(id=board.id).values_list("season_id", flat=True)
    if not _is_due(board) or (season_id := seasons.first()) is None:
        return False
    started, findings = time.monotonic(), Findings()
    if layout := health.states([board])[0].layout:
        try:
            IndexCheck(board, layout, findings).check_everything(no_progress)
        except IndexMoved:
            findings = Findings()
    sampling.record(season_id, findings)
    spent = time.monotonic() - started
    pacing.pause(f"search:{board.id}", spent * (1 if findings.counts else PAUSE_FACTOR))
    return bool(findings.counts)


def _is_due(board: StoredBoard) -> bool:
    is_large = board.player_count > SEARCHED_AT_ONCE_PLAYER_COUNT
    if is_large and pacing.take_turn(f"doubted:{board.id}", REMEMBERED_SECONDS):
        pacing.pause(f"search:{board.id}", SECOND_DOUBT_SECONDS)
        return False
    # If this process dies, the turn expires in about the time that the search would have taken.
    return pacing.take_turn(f"search:{board.id}", 1 + board.player_count / SLOW_ENTRIES_A_SECOND)
