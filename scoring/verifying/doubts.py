"""A reader could not use an index. Mostly a repair sees why; if not, each entry is looked at."""

import time

from boards import audit
from boards.models import Board
from scoring.indexing import health, places
from scoring.indexing.outbox import StoredBoard
from scoring.verifying import sampling
from scoring.verifying.jobs import SeasonJob

# A doubt may predate the repair that answered it. A larger board is searched only if doubts go on.
SEARCHED_AT_ONCE_PLAYER_COUNT = 20_000
ECHO_SECONDS = 1
REMEMBERED_SECONDS = 60
# A search that finds nothing is not made again for so many times as long as it took.
PAUSE_FACTOR = 20
SLOW_ENTRIES_A_SECOND = 20_000


def is_unexplained(board: StoredBoard) -> bool:
    """Whether all is well as far as the index's meta key says. Ask before repairing it."""
    (state,) = health.states([board])
    if not board.is_indexed or state.layout is None or not board.is_suited_by(state.layout):
        return False
    return state.version == state.highest_seen and state.run_id == health.present_run(
        board.key_prefix
    )


def search(stored_board: StoredBoard) -> bool:
    """Says whether drift was found."""
    if not _is_due(stored_board):
        return False
    board = Board.objects.select_related("season__mode__game").filter(id=stored_board.id).first()
    if board is None:
        return False
    started = time.monotonic()
    job = SeasonJob(audit.SCHEDULE, board.season, board.scope)
    job.check_indexes(patiently=False)
    sampling.note(board.season_id, job.findings)
    spent = time.monotonic() - started
    places.pause(f"search:{stored_board.id}", spent * (1 if job.findings.counts else PAUSE_FACTOR))
    return bool(job.findings.counts)


def _is_due(board: StoredBoard) -> bool:
    is_large = board.player_count > SEARCHED_AT_ONCE_PLAYER_COUNT
    if is_large and places.take_turn(f"doubted:{board.id}", REMEMBERED_SECONDS):
        places.pause(f"search:{board.id}", ECHO_SECONDS)
        return False
    # Should this process die, the pause runs out in about the time that the search would take.
    return places.take_turn(f"search:{board.id}", 1 + board.player_count / SLOW_ENTRIES_A_SECOND)
