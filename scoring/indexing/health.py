"""What Redis holds of a board's index, to compare with PostgreSQL."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from boards.ranking import index
from boards.ranking.index import Layout
from leaderboard_site.stores import redis
from scoring.indexing.outbox import Head

KEYS_PER_COMMAND = 1_000


class IndexState(NamedTuple):
    layout: Layout | None  # None if the index is missing or damaged.
    version: int
    run_id: bytes | None
    # The highest version that any reader may have been given.
    highest_seen: int


def states(heads: Sequence[Head]) -> list[IndexState]:
    """Quick enough to ask of every board: it does not look for lost buckets."""
    fields = (b"layout", b"version", b"run", b"dirty", b"floor")
    replies = redis.send([(b"HMGET", index.meta_key(head.key_prefix), *fields) for head in heads])
    return [
        IndexState(
            layout=Layout(head.key_prefix, layout) if layout and not dirty else None,
            version=int(version or 0),
            run_id=run_id,
            highest_seen=max(int(version or 0), int(floor or 0)),
        )
        for head, (layout, version, run_id, dirty, floor) in zip(heads, replies, strict=True)
    ]


def has_every_bucket(layout: Layout) -> bool:
    keys = layout.bucket_keys()
    while part := list(islice(keys, KEYS_PER_COMMAND)):
        if redis.send([(b"EXISTS", *part)])[0] != len(part):
            return False
    return True


def remove(layout: Layout) -> None:
    redis.send([(b"UNLINK", layout.members_key, layout.building_meta_key)])
    keys = layout.bucket_keys()
    while part := list(islice(keys, KEYS_PER_COMMAND)):
        redis.send([(b"UNLINK", *part)])
