"""The real processes, with one board over the three primaries of a Redis Cluster."""

from collections import Counter
from contextlib import closing, contextmanager

import pytest

from boards.reads.sources.standings import MAX_PLAYERS
from tests.faults.__main__ import main as fault_run
from tests.model.replay import replay
from tests.operations.local.up_process import Up
from tests.support import redis_sets
from tests.support.client import GameClient, problem_of
from tests.support.redis_sets import until
from tests.support.waiting import eventually

SHARDS = 6
MEMBERS_OF_SHARDS = f"fr:{{*}}:*x{SHARDS}:z"


@contextmanager
def on_a_cluster(directory, replicas=0):
    with redis_sets.cluster(directory, replicas=replicas) as nodes:
        up = Up(directory / "data", "--no-demo", **nodes.settings)
        try:
            keys = dict.fromkeys(["manager", "server", "moderator"], up.ready().add_game())
            with closing(GameClient(f"http://127.0.0.1:{up.port}", "my-game", keys)) as game:
                yield nodes, game
        finally:
            up.stop()


@pytest.mark.parametrize(("seed", "moderated"), [(7, False), (8, True)])
def test_reads_equal_the_reference(tmp_path, seed, moderated):
    with on_a_cluster(tmp_path) as (nodes, game):
        replay(game, seed, moderated, shards=SHARDS)
        assert all(node.client.keys(MEMBERS_OF_SHARDS) for node in nodes.primaries)


def test_lost_node_refuses_the_board_until_its_lagging_replica_is_caught_up(tmp_path):
    count = MAX_PLAYERS + 100  # So only the index can answer.
    with on_a_cluster(tmp_path, replicas=1) as (nodes, game):
        game.mode(shards=SHARDS)
        events = [game.event(f"p{number}", -number) for number in range(count)]
        for start in range(0, count, 1000):
            game.batch(events[start : start + 1000])
        eventually(lambda: game.rank("p0")["playerCount"] == count, seconds=60)
        # Until the index has stopped growing, and the last that it outgrew is gone.
        until(lambda: len(nodes.keys(MEMBERS_OF_SHARDS)) == SHARDS)
        holders = Counter(map(nodes.primary_of, nodes.keys(MEMBERS_OF_SHARDS)))
        assert list(holders.values()) == [SHARDS // 3] * 3

        (root,) = nodes.keys("fr:{*:global}:meta")
        lost = next(node for node in holders if node is not nodes.primary_of(root))
        replica = nodes.replica_of(lost)
        until(lambda: lost.do("WAIT", 1, 1000))
        replica.fall_behind()
        game.fill([game.event(f"new{number}", 1) for number in range(60)])
        before = eventually(lambda: (now := game.rank("p0"))["playerCount"] > count + 59 and now)
        assert before["entry"]["rank"] == 61
        lost.kill()
        assert problem_of(game.read("solo", "players/p0/rank")) == (503, "board_rebuilding")
        estimate = game.rank("p9000", accuracy="approximate")
        assert abs(estimate["entry"]["rank"] - 9_061) <= estimate["errorBound"] <= count / 100
        after = eventually(lambda: game.rank("p0"), seconds=60)
        assert replica.is_primary
        assert (after["entry"], after["playerCount"]) == (before["entry"], count + 60)
        assert after["rankingVersion"] >= before["rankingVersion"]


def test_every_promise_is_kept_under_load_through_the_clusters_faults():
    options = ["--redis", "cluster", "--shards", str(SHARDS), "--only", "cluster", "shard"]
    assert fault_run([*options, "--faults", "7"]) == 0
