"""Looks for indexes that need repair, without waiting for a reader or a score to find them."""

from boards.models import Board, SeasonState
from leaderboard_site.stores import redis
from scoring.indexing import health, outbox
from scoring.indexing.outbox import Head

BOARDS_PER_ROUND = 500
SETTLED_MICROSECONDS = 1_000_000

# How far the patrol has come. It goes when Redis is flushed, and then the patrol starts over.
_PLACE_KEY = "fr:patrol"


def suspects() -> list[Head]:
    """Those of the next few boards whose indexes are damaged, unchecked, ahead or behind."""
    run_id = health.present_run()
    after = int(redis.client().get(_PLACE_KEY) or 0)
    remaining = (
        Board.objects.filter(id__gt=after, version__gt=0)
        .exclude(season__state=SeasonState.ARCHIVED)
        .order_by("id")
    )
    board_ids = list(remaining.values_list("id", flat=True)[:BOARDS_PER_ROUND])
    redis.client().set(_PLACE_KEY, board_ids[-1] if len(board_ids) == BOARDS_PER_ROUND else 0)
    heads = [head for head in outbox.heads(board_ids) if head.is_indexed]
    found, plausible = [], {}
    for head, state in zip(heads, health.states(heads), strict=True):
        if state.layout is None or state.run_id != run_id:
            found.append(head)
        elif not _is_settled(head):
            continue
        elif head.version == state.version == state.highest_seen:
            plausible[head] = (state.layout, head.player_count)
        else:
            found.append(head)
    whole = health.look_whole(list(plausible.values()))
    return found + [head for head, is_whole in zip(plausible, whole, strict=True) if not is_whole]


def _is_settled(head: Head) -> bool:
    """A busy board differs from its index all the time, and its own records keep check on it."""
    return head.clock - head.version > SETTLED_MICROSECONDS
