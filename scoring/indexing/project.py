"""Shows a committed batch in Redis. Whatever is left undone stays owed in the outbox."""

import functools
import logging
from collections.abc import Sequence
from contextlib import suppress

from redis import RedisError

from boards.live.announcements import announce, announce_together
from foundation.regions import fence
from foundation.stores import sole_redis
from scoring.indexing import outbox
from scoring.indexing.advance import IndexWriter
from scoring.indexing.outbox import Head, Record

log = logging.getLogger(__name__)

# Each remembers its index's layout.
_writer_for = functools.lru_cache(maxsize=100_000)(IndexWriter)


def project(boards: Sequence[tuple[Head, list[Record]]]) -> list[Head]:
    """Gives the boards whose indexes need repair: the new, the lost and the ill-suited."""
    if boards:
        fence.confirm()
        with suppress(RedisError):  # The indexes may be on a server that does answer.
            if not sole_redis.hold():
                return []
    reached, unwell, failure = {}, [], None
    unindexed = []
    for head, records in boards:
        if not records:
            unindexed.append((head.mode_id, head.key_prefix, head.version))
            continue
        if not head.is_indexed:
            reached[head.id] = head.version
            continue
        writer = _writer_for(head._replace(version=0, player_count=0, clock=0))
        try:
            version = writer.advance(records)
        except RedisError as error:  # The next board may be on another server.
            failure = error
            continue
        if version is not None:
            reached[head.id] = head.version
        if version is None or not head.is_suited_by(writer.layout):
            unwell.append(head)
    if failure:
        log.warning("Redis did not take a batch, which stays in the outbox: %s", failure)
    if reached:
        announce((head.key_prefix, head.version) for head, _ in boards if head.id in reached)
        outbox.mark_projected(reached)
    if unindexed:
        announce_together(unindexed)
    return unwell
