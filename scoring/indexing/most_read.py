"""Finds the boards that should be repaired before another, because they are read more."""

import time

from foundation.monitoring import layout
from foundation.monitoring.instruments import BOARD_READS
from foundation.stores import redis
from foundation.stores.postgres import Statements, as_json
from scoring.indexing import health, outbox
from scoring.indexing.outbox import StoredBoard

sql = Statements(__file__)

BOARDS_COMPARED = 50


def waiting_ahead_of(board: StoredBoard) -> list[StoredBoard]:
    """The boards with no usable index that are read more than this one, the most-read first.

    A board whose own index is usable waits for none.
    """
    if not _without_usable_index([board]):
        return []
    prefixes = _most_read_prefixes()
    if board.key_prefix in prefixes:
        del prefixes[prefixes.index(board.key_prefix) :]
    if not prefixes:
        return []
    # A key's hash tag is the mode's UID, the season and the scope.
    tags = [each.decode().partition("{")[2].partition("}")[0].split(":") for each in prefixes]
    boards = outbox.load_boards([row[0] for row in sql.by_index("named", boards=as_json(tags))])
    boards.sort(key=lambda each: prefixes.index(each.key_prefix))
    return _without_usable_index(boards)


def _without_usable_index(boards: list[StoredBoard]) -> list[StoredBoard]:
    runs = redis.index.run_ids([each.key_prefix for each in boards])
    reached = {each: run for each, run in zip(boards, runs, strict=True) if run and each.is_indexed}
    database_run = health.database_run()
    return [
        each
        for (each, run), state in zip(reached.items(), health.states(list(reached)), strict=True)
        if state.layout is None or state.run_id != run + database_run
    ]


def _most_read_prefixes() -> list[bytes]:
    """By this minute's reads and the last's. A read counts even if its index could not answer."""
    now = time.time()
    keys = [
        layout.boards_key(BOARD_READS.name, at) for at in (now, now - layout.BOARD_SLOT_SECONDS)
    ]
    (rising,) = health.inspect([(b"ZUNION", len(keys), *keys)], redis.common)
    return list(reversed(rising or []))[:BOARDS_COMPARED]
