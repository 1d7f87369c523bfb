"""A look behind the API, for tests that damage the index or must know where a read came from."""

import base64
from contextlib import contextmanager
from unittest import mock

from django.db import connection

from boards.models import Board
from boards.ranking import index
from boards.reads.sources import redis_index, standings, summarized
from foundation.stores import redis

REDIS_READS = {
    b"string": ["GET"],
    b"hash": ["HGETALL"],
    b"set": ["SMEMBERS"],
    b"zset": ["ZRANGE", 0, -1],
    b"list": ["LRANGE", 0, -1],
}


def key_prefix(game, mode="solo", scope="global", **more):
    board = Board.objects.get(
        season__mode__game__slug=game.id, season__mode__slug=mode, scope=scope, **more
    )
    return index.key_prefix(board.season.mode.uid, board.season.slug, scope)


def index_keys(game, **board):
    return sorted(redis.client().scan_iter(key_prefix(game, **board) + b"*", count=10_000))


def layout_of(game, **board):
    prefix = key_prefix(game, **board)
    return index.Layout(prefix, redis.client().hget(index.meta_key(prefix), "layout"))


def every_scope_split():
    return mock.patch.object(index, "MIN_PLAYERS_TO_SPLIT_A_SCOPE", 0)


def dump_index(game):
    return {key: redis.client().dump(key) for key in index_keys(game)}


def restore_index(game, dumped):
    with redis.client().pipeline() as together:
        together.delete(*index_keys(game), *dumped)
        for key, value in dumped.items():
            together.restore(key, 0, value)
        together.execute()


def forget_indexes():
    redis_index.reader_of.cache_clear()


@contextmanager
def as_if_large(*, with_summaries=False):
    """Boards count as too large to be read whole. Without summaries, only the index can answer."""
    standings._shared.snapshots.clear()
    read = summarized.read if with_summaries else mock.AsyncMock(return_value=None)
    with (
        mock.patch.object(standings, "MAX_PLAYERS", 0),
        mock.patch.object(summarized, "read", read),
    ):
        yield
    standings._shared.snapshots.clear()


def someone_waits_for(kind_of_lock):
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_locks WHERE NOT granted AND locktype = %s", [kind_of_lock])
        return cursor.rowcount


def traces(mark):
    """Every table and Redis key that holds the text, as it is, in hex or in base64."""
    raw = mark.encode()
    shifted = [base64.b64encode(b"x" * n + raw).decode()[4:-4] for n in range(3)]
    patterns = [f"%{each}%" for each in (mark, raw.hex(), *shifted)]
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT FROM "{table}" t WHERE t::text LIKE ANY (%s)', [patterns])
            found += [table] * bool(cursor.rowcount)
    client = redis.client()
    for key in client.scan_iter(count=10_000):
        if read := REDIS_READS.get(client.type(key)):
            held = repr((key, client.execute_command(read[0], key, *read[1:])))
            found += [key] * (mark in held)
    return found
