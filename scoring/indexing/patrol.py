"""Looks for indexes that need repair, without waiting for a reader or a score to find them."""

from contextlib import suppress
from typing import NamedTuple

import msgspec
from redis import RedisError

from boards.ranking.index import Layout
from foundation.stores import redis
from foundation.stores.postgres import Statements
from scoring.indexing import health, outbox, pacing
from scoring.indexing.outbox import StoredBoard

sql = Statements(__file__)

BOARDS_PER_ROUND = 500
IDLE_MICROSECONDS = 1_000_000


class _Position(msgspec.Struct):
    after: int = 0
    lap: int = 0
    # Redis's count of evicted keys when this lap began, and when the one before did.
    evicted: int = 0
    evicted_before: int = 0


class _Expected(NamedTuple):
    layout: Layout
    player_count: int | None


def suspects() -> list[StoredBoard]:
    """Those of the next few boards whose indexes are damaged, unchecked, unfit or out of step."""
    position = pacing.load_position("patrol", _Position) or _Position()
    if not position.after:
        position = _Position(0, position.lap + 1, _evicted_count(), position.evicted)
    layouts = dict(sql("next_boards", after=position.after, limit=BOARDS_PER_ROUND))
    position.after = max(layouts) if len(layouts) == BOARDS_PER_ROUND else 0
    pacing.save_position("patrol", position)
    boards = [board for board in outbox.load_boards(list(layouts)) if board.is_indexed]
    runs = dict(
        zip(boards, health.present_runs([board.key_prefix for board in boards]), strict=True)
    )
    cut_off = _with_a_shard_out_of_reach(boards, layouts)
    boards = [board for board in boards if runs[board] is not None and board not in cut_off]
    found, expected = [], {}
    for board, state in zip(boards, health.states(boards), strict=True):
        # A second layout is being filled, or was left by a rebuild that died.
        if (
            state.layout is None
            or state.run_id != runs[board]
            or len(layouts[board.id]) > 1
            or not board.is_suited_by(state.layout)
        ):
            found.append(board)
        elif not _is_idle(board):
            expected[board] = _Expected(state.layout, None)
        elif board.version == state.version == state.highest_seen:
            expected[board] = _Expected(state.layout, board.player_count)
        else:
            found.append(board)
    whole = health.check_sizes_and_buckets(list(expected.values()), position.lap)
    for (board, (layout, _)), is_whole in zip(expected.items(), whole, strict=True):
        has_evicted = position.evicted != position.evicted_before
        is_sampled = layout.bucket_count > health.BUCKETS_PER_LAP
        if not is_whole or (has_evicted and is_sampled and not health.has_every_bucket(layout)):
            found.append(board)
    return found


def _with_a_shard_out_of_reach(
    boards: list[StoredBoard], layouts: dict[int, list[str]]
) -> set[StoredBoard]:
    owners = {
        shard.meta_key: board
        for board in boards
        for name in layouts[board.id]
        if (layout := Layout(board.key_prefix, name.encode())).is_split
        for shard in layout.shards
    }
    runs = redis.index.run_ids(list(owners))
    return {board for board, run in zip(owners.values(), runs, strict=True) if run is None}


def _is_idle(board: StoredBoard) -> bool:
    """Only an idle board can be compared with its index. On a busy one, projecting does that."""
    return board.clock - board.version > IDLE_MICROSECONDS


def _evicted_count() -> int:
    count = 0
    for node in redis.index.primaries():
        with suppress(RedisError):
            count += int(node.info(b"stats").get("evicted_keys", 0))
    return count
