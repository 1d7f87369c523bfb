"""Each store and process of a real install is stopped, killed or set back, and comes back."""

import itertools
import signal
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import psutil
import psycopg
import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from foundation.stores.redis import runs
from foundation.workers.wakeups import MAX_QUEUED
from operations.local import ports, programs
from tests.operations.local.up_process import Up
from tests.support.client import GameClient, body_of, problem_of, scores
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


class RedisServer:
    def __init__(self, directory):
        directory.mkdir()
        self._directory = directory
        self.port = ports.any_free()
        self.start()

    @property
    def client(self):
        return redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

    def start(self):
        options = {
            "bind": "127.0.0.1",
            "port": self.port,
            "save": "",
            "repl-diskless-sync-delay": 0,
        }
        arguments = [str(each) for name, value in options.items() for each in (f"--{name}", value)]
        self.process = subprocess.Popen(
            [programs.redis_server(), *arguments], cwd=self._directory, stdout=subprocess.DEVNULL
        )
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class Install:
    """One player's total on one board. No answer's version may be below an earlier one's."""

    def __init__(self, up, redis_server):
        self.up, self.redis = up, redis_server
        key = up.add_game()
        keys = {"manager": key, "server": key}
        self.game = GameClient(f"http://127.0.0.1:{up.port}", "my-game", keys)
        self.game.mode(policy="cumulative")
        self.total = self.version = 0

    def score(self):
        event = self.game.event("ava", 1)
        eventually(lambda: body_of(self.game.post(event), 202))
        self.total += 1

    def top(self):
        answer = eventually(self.game.top)
        if answer["rankingVersion"] < self.version:
            pytest.fail(f"the version fell from {self.version}: {answer}")
        self.version = answer["rankingVersion"]
        return answer

    def heals(self):
        """Fresh, with each score counted once, and with an index that this Redis may serve."""
        now = datetime.now(UTC)
        eventually(lambda: datetime.fromisoformat(self.top()["asOf"]) >= now, seconds=30)
        eventually(self._is_indexed)
        assert scores(self.top()) == [("ava", self.total)]

    def _is_indexed(self):
        client = self.redis.client
        with psycopg.connect(self.up.env["DATABASE_URL"]) as database:
            uid, version, run = database.execute(
                "SELECT uid, board.version, boards_run_start() FROM boards_board AS board "
                "JOIN boards_season ON boards_season.id = season_id "
                "JOIN boards_mode AS mode ON mode.id = mode_id WHERE mode.slug = 'solo'"
            ).fetchone()
        held = client.hmget(f"fr:{{{uid}:all-time:global}}:meta", "version", "run")
        return held == [b"%d" % version, runs.run_in(client.info()) + b"%d" % run]

    def processes(self, *names):
        parents = [psutil.Process(self.up.pid(name)) for name in names]
        return [each for parent in parents for each in (parent, *parent.children(recursive=True))]

    def postgres_tool(self, name, *arguments):
        command = [programs.postgres_bin() / name, "--dbname", self.up.env["DATABASE_URL"]]
        subprocess.run([*command, *arguments], check=True)


@contextmanager
def paused(processes):
    def send(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outages")
    server = RedisServer(directory / "redis")
    up = Up(directory / "data", "--no-demo", REDIS_URL=f"redis://127.0.0.1:{server.port}/0")
    try:
        yield Install(up.ready(), server)
    finally:
        up.stop()
        server.kill()


@pytest.fixture
def install(running):
    """Afterwards it must have healed, with no process of FlowRank's own started again."""
    running.score()
    running.heals()
    pids = [running.up.pid(name) for name in ("web", "worker", "background", "beat")]
    yield running
    running.heals()
    assert [running.up.pid(name) for name in ("web", "worker", "background", "beat")] == pids


def test_redis_hangs(install):
    with paused([install.redis.process]):
        install.score()
        eventually(lambda: install.top()["stale"])


def test_redis_dies_and_starts_from_an_old_snapshot(install):
    install.redis.client.save()
    install.score()
    install.heals()
    shown = scores(install.top())
    install.redis.kill()
    install.score()
    assert scores(install.top()) == shown
    # Celery's own attempts to reconnect would be 8 s apart by then.
    log = install.up.data / "logs" / "worker.log"
    eventually(lambda: log.read_text().count("The broker is not answering") >= 5)
    install.redis.start()


def test_lagging_replica_is_promoted(install, tmp_path):
    primary, replica = install.redis, RedisServer(tmp_path / "replica")
    try:
        replica.client.replicaof("127.0.0.1", primary.port)
        eventually(lambda: replica.client.info()["master_link_status"] == "up")
        replica.client.replicaof("NO", "ONE")
        install.score()
        install.heals()
        primary.kill()
        replica.client.config_set("port", primary.port)
    finally:
        primary.kill()
        primary.process = replica.process
    assert scores(install.top()) == [("ava", install.total)]


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-random"])
def test_redis_runs_out_of_memory(install, policy):
    client = install.redis.client
    client.config_set("maxmemory-policy", policy, "maxmemory", 1)
    try:
        install.score()
        eventually(lambda: "errorstat_OOM" in client.info("errorstats"))
        assert scores(install.top())[0][1] in (install.total - 1, install.total)
    finally:
        client.config_set("maxmemory", 0)
        client.config_resetstat()


def test_workers_stand_still_and_few_wake_ups_pile_up(install):
    client, queue = install.redis.client, "fr:celery:scores"
    with paused(install.processes("worker", "background")):
        install.score()
        message = eventually(lambda: client.lindex(queue, 0))
        client.rpush(queue, *itertools.repeat(message, 10_000))  # An hour's worth.
        eventually(lambda: install.top()["stale"])
        assert client.llen(queue) < MAX_QUEUED + 5


def test_postgresql_hangs(install):
    game, event = install.game, install.game.event("ava", 1)
    game.befriend("ava", "ben")
    # Each web process keeps its own memory, and this connection stays with one.
    friends = game.friends(playerId="ava")
    with paused(install.processes("postgres")):
        assert problem_of(game.post(event)) == (503, "unavailable")
        assert problem_of(game.post(event)) == (503, "unavailable")
        assert install.top()["stale"]
        last_known = game.friends(playerId="ava")
        assert (last_known["entries"], last_known["stale"]) == (friends["entries"], True)
        assert problem_of(game.read("solo", "friends", playerId="ben")) == (503, "unavailable")
    eventually(lambda: body_of(game.post(event), 200, 202))
    install.total += 1


def test_postgresql_crashes(install):
    backends = install.processes("postgres")[1:]
    max(backends, key=psutil.Process.create_time).kill()  # It ends the rest, and recovers.
    install.top()
    install.score()


@pytest.mark.parametrize("redis_is_emptied", [False, True])
def test_postgresql_is_restored_from_a_dump(install, tmp_path, redis_is_emptied):
    game, total, mode = install.game, install.total, f"later-{redis_is_emptied:d}"
    game.mode(mode)
    install.postgres_tool("pg_dump", "--format=custom", "--file", tmp_path / "dump")
    install.score()
    game.submit("ben", 1, modeId=mode)
    install.heals()
    lost = game.top(mode)["rankingVersion"]
    with (
        psycopg.connect(install.up.env["DATABASE_URL"], autocommit=True) as database,
        paused(install.processes("web", "worker", "background", "beat")),
    ):
        database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'flowrank'"
        )
        install.postgres_tool("pg_restore", "--clean", "--single-transaction", tmp_path / "dump")
        if redis_is_emptied:
            install.redis.client.flushall()
    install.total = total
    before = install.version
    install.heals()
    assert install.version > before
    emptied = game.top(mode)
    assert emptied["playerCount"] == 0 and emptied["rankingVersion"] > lost
