"""Which Redis a real install uses: after a failover, after a move, and beside a second install."""

import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from operations.local.stores import private_stores
from tests.operations.local.test_outages import Install, RedisServer, paused
from tests.operations.local.up_process import FLOWRANK
from tests.support.client import scores
from tests.support.environment import user_environment
from tests.support.moving_address import moving_address
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

PROCESSES = ("web", "worker", "background", "beat")


@pytest.fixture
def servers(tmp_path):
    with ExitStack() as stack:
        started = [RedisServer(tmp_path / name) for name in ("one", "two")]
        for each in started:
            stack.callback(each.kill)
        yield started


@pytest.fixture
def database_url(tmp_path):
    with private_stores(tmp_path / "stores") as stores:
        yield stores.database_url


def url_of(server):
    return f"redis://127.0.0.1:{server.port}/0"


def readiness(up):
    answer = up.request("GET", "/readyz")
    return answer.status_code, answer.json().get("problems", [])


def test_failover_behind_one_address_is_followed(servers, start, data):
    def calls(server, command):
        return server.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

    old, new = servers
    with moving_address(old.port) as address:
        new.client.replicaof("127.0.0.1", old.port)
        eventually(lambda: new.client.info()["master_link_status"] == "up")
        install = Install(start(data, "--no-demo", REDIS_URL=url_of(address)).ready(), old)
        install.score()
        install.heals()
        pids = list(map(install.up.pid, PROCESSES))

        new.client.replicaof("NO", "ONE")
        old.client.replicaof("127.0.0.1", new.port)
        address.target, install.redis = new.port, new
        install.score()
        install.heals()

        # The board is small, so PostgreSQL would answer for a reader that was left behind.
        old.client.replicaof("127.0.0.1", old.port)  # It stays a replica, and hears no more.
        before = calls(old, "evalsha")
        for _ in range(20):
            install.score()
            install.heals()
        assert calls(old, "evalsha") == before
        assert readiness(install.up) == (200, [])
        assert list(map(install.up.pid, PROCESSES)) == pids
        install.up.stop()


def test_options_in_the_url_reach_every_process(servers, start, data):
    server = servers[0]
    up = start(
        data, "--no-demo", REDIS_URL=f"redis://127.0.0.1:{server.port}?db=2&socket_timeout=3"
    )
    up.ready().ranks_a_new_score(up.add_game())
    assert list(server.client.info("keyspace")) == ["db2"]
    up.stop()


def test_second_install_is_refused_or_stands_by_but_a_move_works(
    servers, database_url, start, tmp_path
):
    def up_on(name, server):
        urls = {"DATABASE_URL": database_url, "REDIS_URL": url_of(server)}
        return start(tmp_path / name, "--no-demo", **urls)

    def serve(**changes):
        command = [FLOWRANK, "serve", "beat"]
        variables = user_environment(**first.env | changes)
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    one, two = servers
    first = up_on("first", one).ready()
    install = Install(first, one)
    install.score()
    install.heals()
    refusal = up_on("second", two).failure()
    assert "Another FlowRank is running" in refusal and "Traceback" not in refusal
    assert "different Redis than INDEX_REDIS_URL" in serve(INDEX_REDIS_URL=url_of(two)).stderr
    assert "different Redis than REDIS_URL" in serve(REDIS_URL=url_of(one)[:-1] + "5").stderr

    neighbour = start(tmp_path / "neighbour", "--no-demo", REDIS_URL=url_of(one))
    assert "running on this Redis, with a different database" in neighbour.failure()

    # While the first stands still, nothing tells a second install from a move.
    with paused(install.processes("worker", "background", "beat")):
        second = up_on("second", two).ready()
    eventually(lambda: readiness(first) == (503, ["second_install", "workers_silent"]))
    assert readiness(second) == (200, ["second_install"])
    install.score()
    key, sent_at = install.game.keys["server"], datetime.now(UTC)
    eventually(lambda: second.score_of("ava", key) == 2)
    assert datetime.fromisoformat(install.top()["asOf"]) < sent_at

    second.stop()
    eventually(lambda: not install.top()["stale"])
    assert scores(install.top()) == [("ava", 2)]
    install.heals()
    first.stop()
