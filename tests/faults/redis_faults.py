"""Every way in which a run hurts the install's own Redis."""

import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from operations.local import ports, programs
from tests.faults.api import PATIENCE_SECONDS
from tests.faults.fault import Fault, Scene
from tests.faults.process_faults import faults_of
from tests.faults.stack import Stack
from tests.operations.local.up_process import alive
from tests.support.waiting import eventually

# `up` may delete dump.rdb before a start, so an old snapshot goes by another name.
OLD_SNAPSHOT = "old.rdb"


def flushed(scene: Scene):
    with _client(scene.stack) as client:
        client.flushall()


def keys_evicted(scene: Scene):
    share = scene.chance.choice([0.05, 0.2, 0.5])
    with _client(scene.stack) as client:
        if keys := [key for key in sorted(client.keys()) if scene.chance.random() < share]:
            client.delete(*keys)


def out_of_memory(scene: Scene):
    """Either full, or so nearly full that some writes succeed and the next do not."""
    with _client(scene.stack) as client:
        used = client.info("memory")["used_memory"]
        client.config_set("maxmemory", scene.chance.choice([1, used]))
        scene.linger()
        client.config_set("maxmemory", 0)


def put_back(scene: Scene):
    snapshot = _saved(scene.stack, "recent.rdb")
    scene.linger()
    with _restarting_from(scene.stack, snapshot):
        pass


def put_far_back(scene: Scene):
    """To the snapshot that this fault last kept, which may be from before rebuilds and restores."""
    kept = scene.stack.data.parent / "earlier.rdb"
    if not kept.exists():
        _saved(scene.stack, kept.name)
        scene.linger()
    successor = _saved(scene.stack, "successor.rdb")
    with _restarting_from(scene.stack, kept):
        pass
    successor.replace(kept)


def snapshot_damaged(scene: Scene):
    content = bytearray(_saved(scene.stack, "damaged.rdb").read_bytes())
    place = scene.chance.randrange(len(content))
    if scene.chance.random() < 0.5:
        del content[place:]
    else:
        content[place] ^= 0xFF
    with scene.stack.down("redis"):
        (scene.stack.data / "run" / "dump.rdb").write_bytes(content)
    _client(scene.stack).close()


def stopped(scene: Scene):
    """It saves a snapshot as it stops, and is started from that."""
    server, *_ = scene.stack.family("redis")
    server.terminate()
    eventually(lambda: not alive([server]), PATIENCE_SECONDS)
    _client(scene.stack).close()


def lagging_replica_promoted(scene: Scene):
    """The replica takes over the primary's address, and later hands its data back."""
    stack = scene.stack
    directory = stack.data.parent / "replica"
    directory.mkdir(exist_ok=True)
    with _replica(stack, directory) as (server, replica):
        replica.replicaof("NO", "ONE")
        scene.linger()
        with _restarting_from(stack, directory / "dump.rdb"):
            port = urlsplit(stack.env["REDIS_URL"]).port
            eventually(lambda: ports.is_free(port))
            replica.config_set("port", port)
            scene.linger()
            replica.shutdown(save=True)
            server.wait()


def alter_entry(stack: Stack, player: str, alter):
    """Puts `alter(member)` in place of the player's member, in every index that has them."""
    nodes = stack.redis_set
    clients = [each.client for each in nodes.primaries] if nodes else [_client(stack)]

    def find():
        return [
            (client, key, member)
            for client in clients
            for key in set(client.scan_iter("fr:{*}:*:z", count=1000))
            for member in client.zrange(key, 0, -1)
            if f"{player}\0".encode() in member
        ]

    for client, key, member in eventually(find, PATIENCE_SECONDS):
        client.pipeline().zrem(key, member).zadd(key, {alter(member): 0}).execute()


def _saved(stack, name):
    """A copy of a new snapshot, outside the install."""

    def save():
        with suppress(redis.ResponseError):  # The workers have just asked for one.
            return client.save()

    with _client(stack) as client:
        eventually(save, PATIENCE_SECONDS)
        (own_name,) = client.config_get("dbfilename").values()
    return shutil.copy(stack.data / "run" / own_name, stack.data.parent / name)


@contextmanager
def _restarting_from(stack, snapshot):
    config, old = (stack.data / "run" / name for name in ("redis.conf", OLD_SNAPSHOT))
    settings = config.read_text()
    with stack.down("redis"):
        yield
        snapshot.replace(old)
        config.write_text(f"{settings}dbfilename {OLD_SNAPSHOT}\n")
    _client(stack).close()
    config.write_text(settings)


@contextmanager
def _replica(stack, directory):
    primary, port = urlsplit(stack.env["REDIS_URL"]), ports.any_free()
    with _client(stack) as client:
        client.config_set("repl-diskless-sync-delay", 0)
    settings = f"""
        bind {ports.HOST}
        port {port}
        requirepass {primary.password}
        masterauth {primary.password}
        replicaof {primary.hostname} {primary.port}
        save ""
    """
    (directory / "redis.conf").write_text(settings)
    command = [programs.redis_server(), "redis.conf"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as server:
        try:
            with _client(stack, port) as replica:
                eventually(lambda: replica.info("replication")["master_link_status"] == "up")
                yield server, replica
        finally:
            server.kill()


def _client(stack, port=None) -> redis.Redis:
    """Waits until the server answers."""
    address = urlsplit(stack.env["REDIS_URL"])
    client = redis.Redis(
        address.hostname,
        port or address.port,
        password=address.password,
        socket_timeout=PATIENCE_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )

    def answers():
        with suppress(redis.ConnectionError):
            return client.ping()

    eventually(answers, PATIENCE_SECONDS)
    return client


FAULTS = [
    *faults_of("redis", has_children=False),
    Fault("redis flushed", flushed, {"redis"}),
    Fault("redis keys evicted", keys_evicted, {"redis"}),
    Fault("redis out of memory", out_of_memory, {"redis"}),
    Fault("redis old snapshot", put_back, {"redis"}),
    Fault("redis far older file", put_far_back, {"redis"}),
    Fault("redis damaged file", snapshot_damaged, {"redis"}),
    Fault("redis stopped", stopped, {"redis"}),
    Fault("redis lagging replica", lagging_replica_promoted, {"redis"}),
]
