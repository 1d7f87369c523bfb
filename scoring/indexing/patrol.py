"""Looks for indexes that need repair, without waiting for a reader or a score to find them."""

from contextlib import suppress
from typing import NamedTuple

import msgspec
from redis import RedisError

from boards.ranking.index import Layout
from foundation.stores import redis
from foundation.stores.postgres import Statements
from scoring.indexing import health, outbox, places
from scoring.indexing.outbox import Head

sql = Statements(__file__)

BOARDS_PER_ROUND = 500
SETTLED_MICROSECONDS = 1_000_000


class _Place(msgspec.Struct):
    after: int = 0
    lap: int = 0
    # Redis's count of evicted keys when this lap began, and when the one before did.
    evicted: int = 0
    evicted_before: int = 0


class _Plausible(NamedTuple):
    layout: Layout
    player_count: int | None


def suspects() -> list[Head]:
    """Those of the next few boards whose indexes are damaged, unchecked, unfit or out of step."""
    place = places.load("patrol", _Place) or _Place()
    if not place.after:
        place = _Place(0, place.lap + 1, _evicted_count(), place.evicted)
    layouts = dict(sql("next_boards", after=place.after, limit=BOARDS_PER_ROUND))
    place.after = max(layouts) if len(layouts) == BOARDS_PER_ROUND else 0
    places.save("patrol", place)
    heads = [head for head in outbox.heads(list(layouts)) if head.is_indexed]
    runs = dict(zip(heads, health.present_runs([head.key_prefix for head in heads]), strict=True))
    cut_off = _with_a_shard_out_of_reach(heads, layouts)
    heads = [head for head in heads if runs[head] is not None and head not in cut_off]
    found, plausible = [], {}
    for head, state in zip(heads, health.states(heads), strict=True):
        # A second layout is being filled, or was left by a rebuild that died.
        if (
            state.layout is None
            or state.run_id != runs[head]
            or len(layouts[head.id]) > 1
            or not head.is_suited_by(state.layout)
        ):
            found.append(head)
        elif not _is_settled(head):
            plausible[head] = _Plausible(state.layout, None)
        elif head.version == state.version == state.highest_seen:
            plausible[head] = _Plausible(state.layout, head.player_count)
        else:
            found.append(head)
    whole = health.look_whole(list(plausible.values()), place.lap)
    for (head, (layout, _)), is_whole in zip(plausible.items(), whole, strict=True):
        is_doubted = place.evicted != place.evicted_before
        is_sampled = layout.bucket_count > health.BUCKETS_PER_LAP
        if not is_whole or (is_doubted and is_sampled and not health.has_every_bucket(layout)):
            found.append(head)
    return found


def _with_a_shard_out_of_reach(heads: list[Head], layouts: dict[int, list[str]]) -> set[Head]:
    owners = {
        shard.meta_key: head
        for head in heads
        for name in layouts[head.id]
        if (layout := Layout(head.key_prefix, name.encode())).is_split
        for shard in layout.shards
    }
    runs = redis.index.run_ids(list(owners))
    return {head for head, run in zip(owners.values(), runs, strict=True) if run is None}


def _is_settled(head: Head) -> bool:
    """A busy board's version and count differ from its index's, and its records check both."""
    return head.clock - head.version > SETTLED_MICROSECONDS


def _evicted_count() -> int:
    count = 0
    for node in redis.index.primaries():
        with suppress(RedisError):
            count += int(node.info(b"stats").get("evicted_keys", 0))
    return count
