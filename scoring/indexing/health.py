"""What Redis holds of a board's index, to compare with PostgreSQL."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from redis import RedisError

from boards.ranking import index
from boards.ranking.index import Layout
from leaderboard_site.stores import redis
from leaderboard_site.stores.postgres import Statements
from leaderboard_site.stores.redis import Command
from scoring.indexing.outbox import Head

sql = Statements(__file__)

SAMPLE_SIZE = 100


class IndexState(NamedTuple):
    layout: Layout | None  # None if the index is missing or damaged.
    version: int
    run_id: bytes | None
    # The highest version that any reader may have been given.
    highest_seen: int


def present_run() -> bytes:
    """An index is trusted only in the runs of Redis and PostgreSQL in which it was checked."""
    return redis.run_id() + str(sql("database_run")[0][0]).encode()


def states(heads: Sequence[Head]) -> list[IndexState]:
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


def look_whole(indexes: Sequence[tuple[Layout, int]]) -> list[bool]:
    """Takes layouts and their expected counts. A large one's buckets are only sampled."""
    commands: list[Command] = []
    for layout, _ in indexes:
        buckets = random.sample(range(layout.bucket_count), min(layout.bucket_count, SAMPLE_SIZE))
        commands.append((b"ZCARD", layout.members_key))
        commands.append((b"EXISTS", *map(layout.numbered_bucket_key, buckets)))
    replies = iter(redis.send(commands) if commands else [])
    return [
        (next(replies), next(replies)) == (count, min(layout.bucket_count, SAMPLE_SIZE))
        for layout, count in indexes
    ]


def ranks_for(head: Head, members: Sequence[bytes]) -> list[int] | None:
    """The ranks that these would take, as a guide for staff. None if there is no index to ask."""
    try:
        layout = states([head])[0].layout
        if layout is None:
            return None
        counts = [(b"ZLEXCOUNT", layout.members_key, b"-", b"(" + each) for each in members]
        return [1 + ahead for ahead in redis.send(counts)]
    except RedisError:
        return None


def has_every_bucket(layout: Layout) -> bool:
    return all(
        all(redis.send([(b"HEXISTS", key, index.SENTINEL) for key in part]))
        for part in redis.in_parts(layout.bucket_keys())
    )


def remove(layout: Layout) -> None:
    redis.send([(b"UNLINK", layout.members_key, layout.building_meta_key)])
    for part in redis.in_parts(layout.bucket_keys()):
        redis.send([(b"UNLINK", *part)])
