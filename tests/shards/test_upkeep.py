"""Changing the count, damage to one shard, verifying, and leaving nothing behind."""

from collections import Counter
from unittest import mock

import pytest
from redis.crc import key_slot

from boards.models import Drift
from boards.ranking import index
from boards.ranking.index import Layout
from foundation.stores import redis
from moderation.models import Erasure
from scoring import tasks
from scoring.indexing import orphaned_keys, outbox, pacing, rank_previews
from tests.scoring.verifying.tampering import (
    boards,
    drift_of,
    member_of,
    sample_a_lap,
    to_the_top,
)
from tests.support import stores
from tests.support.client import body_of, problem_of
from tests.support.commands import flowrank
from tests.support.seasons import end_season, start_season
from tests.support.sharded import apply_now, await_shards, events_of, redis_keys, sharded, shown
from tests.support.waiting import eventually

SCORES = {f"p{number:02}": number for number in range(60)}
BOARD = [(60 - score, player, score) for player, score in reversed(SCORES.items())]


@pytest.fixture
def board(game):
    yield sharded(game, SCORES)
    Drift.objects.filter(board__in=boards(game)).delete()  # Other tests count what is left.


def home(game, player_id="p07"):
    return stores.layout_of(game).shard_of(player_id.encode())


def keys_of(game, layout):
    own = {each for shard in layout.shards for each in (shard.members_key, *layout.bucket_keys())}
    metas = {shard.meta_key for shard in layout.shards if layout.is_split}
    return own | metas | {index.meta_key(stores.key_prefix(game))}


@pytest.mark.parametrize("count", [0, 65, 1.5])
def test_count_out_of_range_is_refused(game, count):
    refused = game.call("PUT", "modes/solo", {"policy": "highest", "shards": count})
    assert problem_of(refused) == (400, "invalid_request", "shards")


@pytest.mark.parametrize("count", [3, 6, 12, 48])
def test_nodes_with_even_shares_of_the_slots_hold_as_many_shards_each(count):
    layout = Layout.new(index.key_prefix("0123456789ab", "S7", "global"), 0, count)
    nodes = Counter(key_slot(shard.members_key) * 3 // 16384 for shard in layout.shards)
    assert list(nodes.values()) == [count // 3] * 3


def test_count_changes_while_the_index_goes_on_answering(board):
    version = 0
    with stores.as_if_large():
        for count in (7, 1, 2):
            board.put("modes/solo", {"shards": count})

            def is_changed(count=count):
                nonlocal version
                top = board.read("solo", "top", limit=100).raise_for_status().json()
                if shown(top["entries"]) != BOARD or top["rankingVersion"] < version:
                    pytest.fail(f"It answered {top}")
                version = top["rankingVersion"]
                return stores.layout_of(board).shard_count == count

            eventually(is_changed)
            eventually(lambda: set(redis_keys(board)) == keys_of(board, stores.layout_of(board)))
        assert board.submit("p00", 99)["standings"][0]["rank"] == 1


def test_scope_is_split_only_once_it_is_large(game):
    game.mode(shards=4, scopes=["eu"])
    events = [game.event(player, score, scopeId="eu") for player, score in SCORES.items()]
    with mock.patch.object(index, "MIN_PLAYERS_TO_SPLIT_A_SCOPE", 60):
        game.fill(events[:59])
        assert len(await_shards(game, 4)) == len(await_shards(game, 1, "eu")) == 59
        game.fill(events[59:])
        assert shown(await_shards(game, 4, "eu")) == BOARD


DAMAGE = {
    "meta evicted": lambda game: redis.client().delete(home(game).meta_key),
    "members evicted": lambda game: redis.client().delete(home(game).members_key),
    "bucket evicted": lambda game: redis.client().delete(stores.layout_of(game).bucket_key(b"p07")),
    "write cut short": lambda game: redis.client().hset(home(game).meta_key, "dirty", 1),
    "meta garbled": lambda game: redis.client().set(home(game).meta_key, "junk"),
    "root evicted": lambda game: redis.client().delete(index.meta_key(stores.key_prefix(game))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_shard_is_never_an_answer_and_is_rebuilt(board, workers, damage):
    old = stores.layout_of(board)
    with workers.paused():
        DAMAGE[damage](board)
        with stores.as_if_large():
            assert problem_of(board.read("solo", "players/p07/rank")) == (503, "board_rebuilding")
        assert board.rank("p07")["entry"]["rank"] == 53
    eventually(lambda: not redis.client().exists(*(each.members_key for each in old.shards)))
    assert shown(await_shards(board, 4)) == BOARD


def test_shard_that_fell_behind_is_refused_and_then_caught_up(board, workers):
    layout, shard, client = stores.layout_of(board), home(board), redis.client()
    with workers.paused(), stores.as_if_large():
        earlier = {key: client.dump(key) for key in client.scan_iter(shard.start + b"*", 10_000)}
        apply_now(board, {"p07": 100})
        assert board.rank("p07")["entry"]["rank"] == 1
        client.delete(shard.undo_key, *earlier)  # As when a lagging replica takes over.
        for key, value in earlier.items():
            client.restore(key, 0, value)
        for player in ("p07", "p59"):
            assert board.read("solo", f"players/{player}/rank").status_code == 503
    assert shown(await_shards(board, 4))[:2] == [(1, "p07", 100), (2, "p59", 59)]
    assert stores.layout_of(board).name == layout.name


def altered(game):
    member, key = member_of(game, "p07"), home(game).members_key
    redis.client().pipeline().zrem(key, member).zadd(key, {to_the_top(member): 0}).execute()


def misplaced(game):
    other = next(each for each in stores.layout_of(game).shards if each != home(game))
    redis.client().zadd(other.members_key, {member_of(game, "p07"): 0})
    redis.client().zrem(home(game).members_key, member_of(game, "p07"))


@pytest.mark.parametrize("tamper", [altered, misplaced])
def test_verify_finds_a_wrong_entry_and_a_rebuild_repairs_it(board, workers, tamper):
    name, version = f"{board.id}:solo", board.top()["rankingVersion"]
    with workers.paused(tasks.patrol, tasks.repair):
        assert flowrank("verify", name)[0] == 0
        tamper(board)
        assert flowrank("verify", name)[0] == 1
        assert flowrank("rebuild", name)[0] == flowrank("verify", name)[0] == 0
        assert shown(await_shards(board, 4)) == BOARD
        assert board.top()["rankingVersion"] > version


def test_sampling_finds_an_entry_that_only_a_shard_has(board, workers):
    with workers.paused():
        sample_a_lap(board)
        assert drift_of(board) == []
        ghost = member_of(board, "p30").replace(b"p30", b"ghost")
        redis.client().zadd(home(board, "ghost").members_key, {ghost: 0})
        sample_a_lap(board)
        assert drift_of(board) == [("global", "index", False)]
    eventually(lambda: drift_of(board) == [("global", "index", True)])
    assert shown(await_shards(board, 4)) == BOARD


def test_staff_are_told_the_rank_over_all_shards(board):
    (stored_board,) = outbox.load_boards([boards(board).get().id])
    assert rank_previews.ranks_for(
        stored_board, [member_of(board, "p07"), member_of(board, "p59")]
    ) == [
        53,
        1,
    ]


def test_erased_player_is_in_no_key_of_any_shard(board):
    def is_named():
        client = redis.client()
        logs = [shard.undo_key for shard in stores.layout_of(board).shards]
        undone = [client.xrange(key) for key in logs]
        return "forget-me" in repr([undone, await_shards(board, 4)])

    board.submit("forget-me", 5)
    board.submit("forget-me", 6)
    assert is_named()
    body_of(board.call("DELETE", "players/forget-me"), 200, 202)
    eventually(lambda: not Erasure.objects.filter(player__game__slug=board.id).exists())
    assert not is_named()


def test_deleted_mode_leaves_no_shard(board):
    board.submit("p07", 8)
    keys = redis_keys(board)
    board.call("DELETE", "modes/solo", confirm="solo").raise_for_status()
    eventually(lambda: not redis.client().exists(*keys))


def test_archived_season_leaves_no_shard(game):
    start_season(game, shards=4)
    game.fill(events_of(game, SCORES), "solo:S7")
    eventually(lambda: len(redis_keys(game)) > 4 * 3)
    end_season(game, "archived")
    eventually(lambda: redis_keys(game) == [])
    assert shown(game.top("solo:S7", limit=100)["entries"]) == BOARD


def test_shards_that_the_database_does_not_know_are_removed(board, workers):
    stray = Layout.new(stores.key_prefix(board), 0, 3)
    with workers.paused():
        sound = redis_keys(board)
        for shard in stray.shards:
            for key in (shard.meta_key, shard.members_key, shard.undo_key, *stray.bucket_keys()):
                redis.client().hset(key, "", "")
        for node in redis.index.primaries():  # As in a new run of PostgreSQL.
            pacing.save_position(f"strays:{node.name}", {})
    eventually(lambda: not orphaned_keys.is_owed())
    assert redis_keys(board) == sound
