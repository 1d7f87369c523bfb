"""The real processes on a Redis Cluster and on a Sentinel set, through failovers and resharding."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from tests.faults import redis_set_faults
from tests.faults.__main__ import main as fault_run
from tests.model.replay import replay
from tests.operations.local.up_process import Up
from tests.support import redis_sets
from tests.support.client import GameClient, ids, problem_of
from tests.support.metrics import Scrape, ask_for_metrics
from tests.support.redis_sets import until
from tests.support.waiting import eventually

# More than a board may have and still be read from PostgreSQL, so only its index can answer.
CROWD = 20_100


@contextmanager
def install(directory, **settings):
    up = Up(directory / "data", "--no-demo", **settings)
    try:
        key = up.ready().add_game()
        keys = {"manager": key, "server": key}
        with closing(GameClient(f"http://127.0.0.1:{up.port}", "my-game", keys)) as game:
            yield up, game
    finally:
        up.stop()


def crowd(game):
    events = [game.event(f"p{n}", -n) for n in range(CROWD)]
    for start in range(0, CROWD, 1000):
        game.batch(events[start : start + 1000])
    await_fresh(game)


def await_fresh(game, board="solo"):
    """Gives the top, once it claims all that was acknowledged before now."""
    now = datetime.now(UTC)

    def fresh():
        top = game.top(board)
        return not top["stale"] and datetime.fromisoformat(top["asOf"]) > now and top

    return eventually(fresh, seconds=30)


def score(game, player, points, **fields):
    assert game.post(game.event(player, points, **fields)).status_code == 202


def metrics(up, game):
    return Scrape(ask_for_metrics(game.url, f"Bearer {up.env['METRICS_TOKEN']}"))


def test_reads_equal_the_reference_on_a_cluster_whose_slots_keep_moving(tmp_path):
    chance, done = random.Random(1), threading.Event()

    def reshard(nodes):
        moves = 0
        while not done.wait(0.1):
            if keys := nodes.keys("fr:{*}:meta"):
                key = chance.choice(keys)
                others = [each for each in nodes.servers if each is not nodes.primary_of(key)]
                nodes.move_slot(key, chance.choice(others))
                nodes.settle()
                moves += 1
        return moves

    tls = redis_sets.certificate(tmp_path / "tls")
    with (
        redis_sets.cluster(tmp_path, tls=tls) as nodes,
        install(tmp_path, **nodes.settings) as (up, game),
        ThreadPoolExecutor(1) as thread,
    ):
        moving = thread.submit(reshard, nodes)
        try:
            replay(game, seed=5)
        finally:
            done.set()
        assert moving.result() > 3
        assert nodes.keys() == nodes.keys("fr:{*") != []
        assert f"yours, from INDEX_REDIS_URL (127.0.0.1:{nodes.servers[0].port}," in up.output


@pytest.mark.parametrize("harm", ["hung", "killed"])
def test_lost_node_holds_up_no_board_on_another(tmp_path, harm):
    scopes = [f"s{n}" for n in range(24)]
    with redis_sets.cluster(tmp_path) as nodes, install(tmp_path, **nodes.settings) as (up, game):
        game.mode("arena", scopes=scopes)
        for scope in scopes:
            game.submit("ava", 1, modeId="arena", scopeId=scope)
        keys = {scope: until(lambda s=scope: nodes.keys(f"*:{s}}}:meta"))[0] for scope in scopes}
        lost = nodes.primary_of(keys["s0"])
        spared = [scope for scope in scopes if nodes.primary_of(keys[scope]) is not lost]
        with lost.hung():
            if harm == "killed":
                lost.kill()
            game.batch([game.event("ben", 2, modeId="arena", scopeId=scope) for scope in scopes])
            for scope in spared:
                assert ids(await_fresh(game, f"arena:current:{scope}")) == ["ben", "ava"]
            behind = eventually(lambda: (top := game.top("arena:current:s0"))["stale"] and top)
            assert ids(behind) == ["ben", "ava"]
            found = metrics(up, game)
            assert found.values("store_up", "store") == {"postgres": 1, "redis": 1, "index": 0}
            assert sorted(found.values("redis_node_up", "node").values()) == [0, 1, 1, 1]
            assert up.request("GET", "/readyz").status_code == 200
        if harm == "killed":
            lost.start()
        assert ids(await_fresh(game, "arena:current:s0")) == ["ben", "ava"]


def test_large_board_survives_the_loss_of_its_cluster_node_to_a_lagging_replica(tmp_path):
    with (
        redis_sets.cluster(tmp_path, replicas=1) as nodes,
        install(tmp_path, **nodes.settings) as (_, game),
    ):
        crowd(game)
        (key,) = nodes.keys("fr:{*}:meta")
        primary = nodes.primary_of(key)
        replica = nodes.replica_of(primary)
        until(lambda: primary.do("WAIT", 1, 1000))
        layout = primary.client.hget(key, "layout")
        replica.fall_behind()
        score(game, "ava", 1)
        before = await_fresh(game)
        primary.kill()
        assert problem_of(game.read("solo", "around/ava")) == (503, "board_rebuilding")
        assert ids(without_index := game.top())[0] == "ava" and without_index["fallback"]
        score(game, "ben", 2)
        until(lambda: replica.is_primary)
        promoted_at = time.monotonic()
        assert eventually(game.top)["rankingVersion"] >= before["rankingVersion"]
        assert ids(await_fresh(game))[:3] == ["ben", "ava", "p0"]
        print(f"Fresh {time.monotonic() - promoted_at:.1f} s after the promotion")
        assert replica.client.hget(key, "layout") == layout  # Caught up, and not rebuilt.


@pytest.mark.parametrize("harm", ["hung", "killed", "deposed"])
def test_everything_follows_a_sentinel_failover(tmp_path, harm):
    tls = redis_sets.certificate(tmp_path / "tls") if harm == "killed" else None
    with (
        redis_sets.sentinel_set(tmp_path, tls=tls) as nodes,
        install(tmp_path, **nodes.settings) as (_, game),
    ):
        crowd(game)
        nodes.settle()
        old, new = nodes.primary, nodes.replica
        new.fall_behind()
        score(game, "ava", 1)
        before = await_fresh(game)
        with following(game), harmed(nodes, harm):
            until(lambda: nodes.primary is new)
            promoted_at = time.monotonic()
            score(game, "ben", 2)
            assert eventually(game.top)["rankingVersion"] >= before["rankingVersion"]
            assert ids(await_fresh(game))[:3] == ["ben", "ava", "p0"]
            print(f"Fresh {time.monotonic() - promoted_at:.1f} s after the promotion")
            until(lambda: len(new.client.pubsub_channels("fr:live*")) == 2)
            assert harm != "deposed" or old.is_primary


@contextmanager
def harmed(nodes, harm):
    if harm == "deposed":
        # With no command to step down, it stays a primary and keeps every connection.
        nodes.primary.do("ACL", "SETUSER", "default", "-slaveof", "-replicaof", "-client|kill")
        nodes.fail_over()
        yield
    elif harm == "killed":
        nodes.primary.kill()
        yield
    else:
        with nodes.primary.hung():
            yield


@contextmanager
def following(game):
    """One live subscriber, so that the web process listens on the channel layer."""
    path, key = f"/v1/boards/{game.id}:solo/live?top=3", game.keys["manager"]
    with game._http.stream("GET", path, headers={"Authorization": f"Bearer {key}"}) as response:
        assert response.status_code == 200
        yield


def test_up_refuses_a_cluster_node_as_redis_url(tmp_path):
    with redis_sets.cluster(tmp_path) as nodes:
        output = Up(tmp_path / "data", REDIS_URL=nodes.servers[0].url).failure()
    assert "REDIS_URL names a Redis Cluster" in output
    assert "Set INDEX_REDIS_URL" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("kind", "faults"),
    [("cluster", redis_set_faults.OF_CLUSTER), ("sentinel", redis_set_faults.OF_SENTINEL)],
    ids=["cluster", "sentinel"],
)
def test_every_promise_is_kept_under_load_through_each_fault(kind, faults):
    assert fault_run(["--redis", kind, "--only", kind, "--faults", str(len(faults))]) == 0
