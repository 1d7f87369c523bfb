"""Shows a committed batch in Redis. Whatever is left undone stays owed in the outbox."""

import logging
from collections.abc import Sequence

from cachetools import LRUCache
from redis import RedisError

from scoring.indexing import outbox
from scoring.indexing.advance import IndexWriter
from scoring.indexing.outbox import Head, Record

log = logging.getLogger(__name__)

_writers: LRUCache[tuple[int, bytes], IndexWriter] = LRUCache(100_000)


def project(boards: Sequence[tuple[Head, list[Record]]]) -> list[Head]:
    """Gives the boards whose indexes need repair: the new, the lost and the crowded."""
    reached, unwell = {}, []
    try:
        for head, records in boards:
            if head.is_archived:
                reached[head.id] = head.version
                continue
            key = (head.id, head.key_prefix)
            writer = _writers[key] = _writers.get(key) or IndexWriter(head)
            version = writer.advance(records)
            if version is not None:
                reached[head.id] = head.version
            if version is None or writer.layout.is_crowded(head.player_count):
                unwell.append(head)
    except RedisError as error:
        log.warning("Redis did not take a batch, which stays in the outbox: %s", error)
    if reached:
        outbox.mark_projected(reached)
    return unwell
