"""Looks for indexes that need repair, without waiting for a reader or a score to find them."""

from contextlib import suppress

import msgspec
from redis import RedisError

from boards.models import Board
from boards.models.standings import HAS_INDEX
from boards.ranking.index import Layout
from boards.rules.rulebook import ARCHIVED
from boards.summaries import upkeep
from foundation.stores import redis
from scoring.indexing import health, outbox, pacing
from scoring.indexing.outbox import StoredBoard

BOARDS_PER_ROUND = 500
IDLE_MICROSECONDS = 1_000_000


class _PatrolState(msgspec.Struct):
    after: int = 0
    lap: int = 0
    # These are Redis's counts of evicted keys at the start of this lap and of the previous lap.
    evicted: int = 0
    evicted_before: int = 0


def suspects() -> list[StoredBoard]:
    """Checks the next few boards, and returns those whose indexes may need repair."""
    position = pacing.load_position("patrol", _PatrolState) or _PatrolState()
    if not position.after:
        position = _PatrolState(0, position.lap + 1, _evicted_count(), position.evicted)
    scored = Board.objects.filter(HAS_INDEX, version__gt=0).exclude(season__state=ARCHIVED)
    following = scored.filter(id__gt=position.after).order_by("id")[:BOARDS_PER_ROUND]
    layouts = dict(following.values_list("id", "layouts"))
    position.after = max(layouts) if len(layouts) == BOARDS_PER_ROUND else 0
    pacing.save_position("patrol", position)
    boards = [board for board in outbox.load_boards(list(layouts)) if board.is_indexed]
    upkeep.want([board.id for board in boards if board.player_count > upkeep.MIN_PLAYERS])
    runs = _runs_within_reach(boards, layouts)
    found = []
    # The layout of each index that looks sound so far, and its player count where that is known.
    expected: dict[StoredBoard, tuple[Layout, int | None]] = {}
    for board, state in zip(runs, health.states(list(runs)), strict=True):
        # A second layout is being filled, or was left by a rebuild that died.
        if (
            state.layout is None
            or state.run_id != runs[board]
            or len(layouts[board.id]) > 1
            or not board.is_suited_by(state.layout)
        ):
            found.append(board)
        elif not _is_idle(board):
            expected[board] = state.layout, None
        elif board.version == state.version == state.highest_seen:
            expected[board] = state.layout, board.player_count
        else:
            found.append(board)
    whole = health.check_sizes_and_buckets(list(expected.values()), position.lap)
    for (board, (layout, _)), is_whole in zip(expected.items(), whole, strict=True):
        has_evicted = position.evicted != position.evicted_before
        is_sampled = layout.bucket_count > health.BUCKETS_PER_LAP
        if not is_whole or (has_evicted and is_sampled and not health.has_every_bucket(layout)):
            found.append(board)
    return found


def _runs_within_reach(
    boards: list[StoredBoard], layouts: dict[int, list[str]]
) -> dict[StoredBoard, bytes]:
    """The present run of each board's index, unless its root or a shard cannot be reached."""
    owners = {board.key_prefix: board for board in boards}
    for board in boards:
        for name in layouts[board.id]:
            if (layout := Layout(board.key_prefix, name.encode())).is_split:
                owners |= {shard.meta_key: board for shard in layout.shards}
    runs = dict(zip(owners, redis.index.run_ids(list(owners)), strict=True))
    cut_off = {owners[key] for key, run in runs.items() if run is None}
    database_run = health.database_run()
    reached = (board for board in boards if board not in cut_off)
    return {board: run + database_run for board in reached if (run := runs[board.key_prefix])}


def _is_idle(board: StoredBoard) -> bool:
    """Only an idle board can be compared with its index. Projecting checks a busy board."""
    return board.clock - board.version > IDLE_MICROSECONDS


def _evicted_count() -> int:
    count = 0
    for node in redis.index.primaries():
        with suppress(RedisError):
            count += int(node.info(b"stats").get("evicted_keys", 0))
    return count
