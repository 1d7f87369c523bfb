"""Makes the summaries of large boards, and folds the outbox into them now and then.

The outbox keeps a board's records until its saved summary has passed them. So a reader can always
bring the summary up to the present, and the writer of scores does no work for it.
"""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from boards import locks
from boards.summaries import stored
from boards.summaries.stored import BoardState, Follower
from boards.summaries.summary import END, GAPS, LEADERS_KEPT, START, Boundary, Summary
from foundation.stores.postgres import Statements, as_json, is_outage

log = logging.getLogger(__name__)
sql = Statements(__file__)

# A board gets its summary a while before it is too large to be read whole from the standings.
MIN_PLAYERS = 15_000
# Records are folded in once they reach this size, which is about 20,000 changes, or this age.
FOLDED_AT_BYTES = 1024 * 1024
FOLDED_AFTER = timedelta(minutes=5)
# While a summary keeps its promises, the next count waits this multiple of the time the last took.
REST_FACTOR = 10


def want(board_ids: Sequence[int]) -> None:
    """Makes a summary owed for those of these boards that have none."""
    if board_ids:
        sql("want", boards=as_json(board_ids))


def owed() -> list[int]:
    """The boards whose summaries need work. It first deletes those that nobody can read."""
    sql.by_index("drop_unneeded")
    return [row[0] for row in sql.by_index("owed", size=FOLDED_AT_BYTES, age=FOLDED_AFTER)]


def keep_up_owed() -> None:
    for board_id in owed():
        try:
            keep_up(board_id)
        except Exception as error:  # One damaged board must not hold up the others.
            if is_outage(error):
                raise
            log.exception("The summary of board %s failed, and will be tried again", board_id)


def keep_up(board_id: int, *, may_count: bool = True) -> None:
    """Brings the saved summary up to date, unless another process is at work on it.

    Without `may_count` it is quick, and still lets go of the board's outbox records.
    """
    with locks.try_job(locks.Job.SUMMARIZE, board_id) as locked:
        if not locked:
            return
        want([board_id])
        if _fold(board_id) or not may_count:
            return
        started = time.monotonic()
        with stored.one_snapshot():
            for board in stored.states([board_id]):
                if board.saved_version is not None:
                    Follower(board, _counted(board)).save(board)
            sql("rest", board=board_id, seconds=REST_FACTOR * (time.monotonic() - started))


def _fold(board_id: int) -> bool:
    """Saves the summary at the board's present version. False if the board is to be counted now."""
    with stored.one_snapshot():
        for board in stored.states([board_id]):
            follower = Follower.load(board)
            while follower and follower.summary.version != board.version:
                if not follower.advance(board):  # A repair or a restore has changed the board.
                    follower = None
            if follower is None:
                sql("discard", board=board.id, version=board.version)
                return False
            if follower.summary.version != board.saved_version or follower.summary.is_worn:
                follower.save(board)
            is_resting = board.rested_at is not None and datetime.now(UTC) < board.rested_at
            return follower.summary.keeps_promises if is_resting else not follower.summary.is_worn
    return True


def _counted(board: BoardState) -> Summary:
    """Sorts the board's standings, which takes a second or two for each million."""
    ordering, step = board.ordering, max(1, board.player_count // GAPS)
    sql("for_counting")
    sql("drop_ties", board=board.id)
    rows = sql("members", board=board.id, key=ordering.key_length, step=step, first=LEADERS_KEPT)
    count = rows[-1][0] + 1 if rows else 0
    ranked = [(ahead, ordering.position(member)) for ahead, member in rows]
    leaders = [position for _, position in ranked[:LEADERS_KEPT]]
    if board.ranking == "dense":
        sql("count_ties", board=board.id, key=ordering.key_length, tie=ordering.tie_length)
        ranked = sql("ties", board=board.id, step=step)
    total = ranked[-1][0] + 1 if ranked else 0
    spaced = [Boundary(bound, ahead, ahead) for ahead, bound in ranked if ahead % step == 0]
    boundaries = [Boundary(START, 0, 0), *spaced, Boundary(END, total, total)]
    sql("after_counting")
    return Summary(ordering, board.version, count, leaders, boundaries)
