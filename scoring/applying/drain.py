"""Works off the inbox. Games take turns, a batch at a time, and so do the modes of each game."""

import logging
import time
from collections.abc import Callable, Iterator

from django.db import transaction
from psycopg.errors import QueryCanceled

from boards import locks
from foundation.stores.postgres import Statements, as_json, is_outage, is_transient
from scoring.applying import failures
from scoring.applying.apply import Applied, apply_items
from scoring.applying.turns import Turns
from scoring.indexing import project
from scoring.indexing.outbox import StoredBoard

log = logging.getLogger(__name__)
sql = Statements(__file__)

BATCH_SIZE = 2_000
PLAYER_CHANGES_A_PASS = 500  # Each rewrites all of a player's live standings.
# A game whose event came just after a pass began waits this long, however many modes are ahead.
PASS_SECONDS = 0.2
# Modes that have only a few events each share a transaction, which then holds about one batch.
MODES_TOGETHER = 100
# At most so many of them have no event. A new country makes a board in each, whose index is slow
# to build.
MODES_WITHOUT_EVENTS_TOGETHER = 25
PATIENCE_SECONDS = 0.25  # For a lock, while other modes wait.

_turns = Turns()


def drain_once(repair_index: Callable[[StoredBoard], None]) -> bool:
    """One pass. Says whether more may be waiting.

    `repair_index` is given each board whose index needs repair.
    """
    more = False
    busy = []
    started = time.monotonic()
    queue_by_mode, players_changed = waiting_work()
    # Finding thousands of waiting modes is slow, and must stay a small part of the work.
    ends = started + max(PASS_SECONDS, 5 * (time.monotonic() - started))
    if players_changed:
        limits = {"limit": PLAYER_CHANGES_A_PASS, "in_hand": 2 * BATCH_SIZE}
        more = sql.in_index_order("pass_on_player_changes", **limits) == [(PLAYER_CHANGES_A_PASS,)]
        queue_by_mode, _ = waiting_work()
    has_worked = False
    for group in _groups(queue_by_mode):
        if has_worked and time.monotonic() > ends:
            return True
        for mode_id in group:
            _turns.note_served(queue_by_mode[mode_id], mode_id)
        taken, held = _drain_group(group, repair_index)
        has_worked = bool(taken)
        # A group's modes are freed together, and the next pass sees which still have items.
        busy += held[:1]
        more |= len(held) > 1
        more |= taken >= BATCH_SIZE
    # Their writers may have taken their batches before what woke this pass was committed.
    for mode_id in busy:
        more |= _drain_mode(mode_id, repair_index, wait=True) == BATCH_SIZE
    return more


def waiting_work() -> tuple[dict[int, int], bool]:
    """The queue of each mode that has inbox items, and whether any player has changed."""
    pairs, players_changed = sql.by_index("waiting")[0]
    return dict(pairs), players_changed


def _batches(queue_by_mode: dict[int, int]) -> Iterator[list[int]]:
    """The modes in their turns, as many at a time as may share a transaction."""
    some, without_events = [], 0
    for mode_id in _turns.order(queue_by_mode):
        some.append(mode_id)
        without_events += queue_by_mode[mode_id] < 0
        if len(some) == MODES_TOGETHER or without_events == MODES_WITHOUT_EVENTS_TOGETHER:
            yield some
            some, without_events = [], 0
    yield some


def _groups(queue_by_mode: dict[int, int]) -> Iterator[list[int]]:
    """Each mode alone, but for the light ones, which go when the first of them has its turn."""
    for some in _batches(queue_by_mode):
        few = BATCH_SIZE // MODES_TOGETHER
        rows = sql.in_index_order("light", modes=as_json(some), few=few) if len(some) > 1 else []
        light = [mode_id for (mode_id,) in rows]
        for mode_id in some:
            if mode_id not in light:
                yield [mode_id]
            elif mode_id == light[0]:
                yield light


def _drain_group(
    mode_ids: list[int], repair_index: Callable[[StoredBoard], None]
) -> tuple[int, list[int]]:
    """How many items were taken, and the modes of which another worker is the writer."""
    if len(mode_ids) > 1 and (together := _apply_together(mode_ids)):
        applied, held = together
        _show(applied, repair_index)
        return applied.item_count, held
    taken = {mode_id: _drain_mode(mode_id, repair_index, wait=False) for mode_id in mode_ids}
    return sum(filter(None, taken.values())), [each for each in taken if taken[each] is None]


def _apply_together(mode_ids: list[int]) -> tuple[Applied, list[int]] | None:
    """None if it failed. Which mode was at fault shows when each is tried alone."""
    try:
        with transaction.atomic():
            owned = locks.try_become_writers(mode_ids, PATIENCE_SECONDS)
            return apply_items(owned, BATCH_SIZE), [each for each in mode_ids if each not in owned]
    except Exception as error:
        if is_outage(error):
            raise
        log.warning("A batch of %s modes failed with %s", len(mode_ids), type(error).__name__)
        return None


def _drain_mode(
    mode_id: int, repair_index: Callable[[StoredBoard], None], *, wait: bool
) -> int | None:
    """How many items were taken, or None if another worker is the mode's writer."""
    try:
        with transaction.atomic():
            if not locks.try_become_writer(mode_id, PATIENCE_SECONDS if wait else 0):
                return None
            applied = _apply_what_can_be(mode_id)
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("A batch of mode %s failed, and will be tried again", mode_id)
        return 0
    _show(applied, repair_index)
    return applied.item_count


def _show(applied: Applied, repair_index: Callable[[StoredBoard], None]) -> None:
    for board in project.project(applied.records):
        repair_index(board)


def _apply_what_can_be(mode_id: int) -> Applied:
    """Halve a failing batch down to the item at fault, and get that one out of the way."""
    limit = BATCH_SIZE
    while True:
        suspect = failures.oldest_item(mode_id) if limit == 1 else None
        try:
            with transaction.atomic():
                applied = apply_items([mode_id], limit)
            return applied if limit == BATCH_SIZE else applied._replace(item_count=BATCH_SIZE)
        except Exception as error:
            if is_transient(error) and not (limit > 1 and _is_timeout(error)):
                raise
            if limit > 1:
                limit //= 2
            # IDs commit out of order, so an older item may have turned up and been the one tried.
            elif suspect == failures.oldest_item(mode_id):
                is_gone = failures.clear_away(mode_id, suspect, error)
                return Applied(BATCH_SIZE if is_gone else 0, [])


def _is_timeout(error: Exception) -> bool:
    """A smaller batch may be quick enough."""
    return isinstance(error.__cause__, QueryCanceled)
