"""Making a sharded board, and telling what it held at each version."""

from bisect import bisect_left
from contextlib import contextmanager
from unittest import mock

from redis import RedisError

from boards.models import Board, Mode
from boards.ranking import index
from boards.rules.rulebook import rulebook_of
from foundation.stores import redis
from scoring.applying.drain import drain_once
from scoring.indexing import advance, outbox
from tests.support import stores
from tests.support.waiting import eventually


def sharded(game, scores, shards=4, **rules):
    """`scores` is by player. Returns once the shards alone can answer."""
    game.mode(policy="latest", shards=shards, **rules)
    game.fill(events_of(game, scores))
    await_shards(game, shards)
    return game


def events_of(game, scores):
    return [game.event(player, score) for player, score in scores.items()]


def await_shards(game, count, scope="global"):
    def is_served():
        name = redis.client().hget(index.meta_key(stores.key_prefix(game, scope=scope)), "layout")
        is_dealt = name and stores.layout_of(game, scope=scope).shard_count == count
        return is_dealt and game.pages(f"solo:all-time:{scope}", limit=1000)

    with stores.as_if_large():
        return [entry for page in eventually(is_served) for entry in page["entries"]]


def redis_keys(game):
    uid = Mode.objects.get(game__slug=game.id).uid
    return sorted(redis.client().scan_iter(f"fr:{{{uid}:*", count=10_000))


def apply_now(game, scores):
    """For while the workers are paused."""
    game.batch(events_of(game, scores))
    drain_once(lambda board: None)


@contextmanager
def root_held_back():
    """The shards take each record, and the writer gets no further."""
    with mock.patch.object(advance, "_ADVANCE_ROOT", side_effect=RedisError):
        yield


class Versions:
    """Every version of the game's one board, replayed from its outbox records."""

    def __init__(self, game):
        board = Board.objects.get(season__mode__game__slug=game.id)
        self._ordering = rulebook_of(board.season.mode).ordering
        self._members, members, version = {}, {}, 0
        while records := outbox.records_after(board.id, version):
            for record in records:
                assert record.previous == version
                members, version = members | record.changes, record.version
                self._members[version] = sorted(filter(None, members.values()))

    def entries(self, version):
        """Each one's rank, player and score."""
        unpacked = self._ordering.unpack(self._members[version])
        return [(rank, each[3], each[0]) for rank, each in enumerate(unpacked, 1)]

    def count_before(self, version, then, rank, past=b""):
        """How many are ahead of the place that had this rank in the version of `then`."""
        position = self._ordering.position(self._members[then][rank - 1])
        return bisect_left(self._members[version], position + past)


def shown(entries):
    return [
        (entry.get("boardRank", entry["rank"]), entry["playerId"], entry["score"])
        for entry in entries
        if entry
    ]
