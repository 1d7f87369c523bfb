"""A real Redis Cluster or Sentinel set on loopback, with a password, and ways to upset it.

with cluster(tmp_path, replicas=1) as nodes:
    Up(tmp_path / "data", **nodes.settings)
"""

import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote, urlencode

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from foundation.stores.redis import Store
from operations.local import ports, programs
from tests.support.waiting import eventually

# With what a URL must encode.
PASSWORD, SENTINEL_PASSWORD = "p@ss/w,rd:of-redis", "p@ss&word-of-sentinel"
SERVICE = "flowrank"
DOWN_AFTER_MILLISECONDS = 2_000
PATIENCE_SECONDS = 60


class Server:
    """`tls` is a directory made by `certificate`."""

    def __init__(self, directory, config="", *, tls=None, is_sentinel=False):
        self.port = ports.any_free()
        self._directory = directory / f"redis-{self.port}"
        self._directory.mkdir(parents=True)
        self._flags = ["--sentinel"] if is_sentinel else []
        password = SENTINEL_PASSWORD if is_sentinel else PASSWORD
        lines = [f"bind {ports.HOST}", f'requirepass "{password}"', "logfile log"]
        if not is_sentinel:
            lines += [f'masterauth "{PASSWORD}"', 'save ""', "repl-diskless-sync-delay 0"]
        if tls:
            lines += ["port 0", f"tls-port {self.port}", "tls-auth-clients no"]
            lines += [f"tls-{kind}-file {tls}/cert.pem" for kind in ("cert", "ca-cert")]
            lines += [f"tls-key-file {tls}/key.pem", "tls-replication yes", "tls-cluster yes"]
        else:
            lines.append(f"port {self.port}")
        (self._directory / "redis.conf").write_text("\n".join([*lines, config, ""]))
        self._tls = tls
        self.client = redis.Redis(
            ports.HOST,
            self.port,
            password=password,
            protocol=2,
            socket_timeout=PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
            **({"ssl": True} | _trusting(tls) if tls else {}),
        )

    @property
    def url(self):
        return _url("", [self], "", self._tls)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [programs.redis_server(), "redis.conf", *self._flags]
        self.process = subprocess.Popen(command, cwd=self._directory)
        self.is_up = True
        until(self.client.ping)

    def kill(self):
        self.is_up = False
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    @contextmanager
    def hung(self):
        self.is_up = False
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
            self.is_up = True

    def do(self, *command):
        return self.client.execute_command(*command)

    @property
    def is_primary(self):
        return self.client.info("replication")["role"] == "master"

    def follows(self, primary):
        info = self.client.info("replication")
        return (info.get("master_port"), info.get("master_link_status")) == (primary.port, "up")

    def fall_behind(self):
        """As a replica, it hears nothing more from its primary, until `catch_up`."""
        self.client.config_set("masterauth", "wrong")
        self.do("CLIENT", "KILL", "TYPE", "master")

    def catch_up(self):
        self.client.config_set("masterauth", PASSWORD)
        self.client.config_rewrite()  # Sentinel may have had the wrong one written down.


class Cluster:
    primary_count = 3

    def __init__(self, servers, tls):
        self.servers = servers
        self.url = _url("+cluster", servers[:3], "", tls)
        self.settings = {"INDEX_REDIS_URL": self.url}

    @property
    def primaries(self):
        return [each for each in self.servers if each.is_up and each.is_primary]

    def primary_of(self, key):
        """As the first node that is up has it."""
        asked = next(each for each in self.servers if each.is_up)
        slot = key_slot(key)
        (port,) = (
            owner[1]
            for first, last, owner, *_ in asked.do("CLUSTER", "SLOTS")
            if first <= slot <= last
        )
        return next(each for each in self.servers if each.port == port)

    def replica_of(self, primary):
        return until(
            lambda: next(
                (each for each in self.servers if each.is_up and each.follows(primary)), None
            )
        )

    def keys(self, pattern="*"):
        return sorted(key for each in self.primaries for key in each.client.keys(pattern))

    def settle(self):
        """Waits until all the nodes that are up agree, and serve every slot."""

        def agree():
            up = [each for each in self.servers if each.is_up]
            views = {
                tuple((first, owner[1]) for first, _, owner, *_ in each.do("CLUSTER", "SLOTS"))
                for each in up
            }
            reports = [each.do("CLUSTER", "INFO") for each in up]
            # A node that has not heard of the newest epoch could lose the next slot that it gets.
            epochs = {re.search(rb"current_epoch:(\d+)", each)[1] for each in reports}
            return len(views) == len(epochs) == 1 and all(b"state:ok" in each for each in reports)

        until(agree)

    def settle_with_replicas(self):
        """Waits until each primary has a replica in step, and nobody is thought to have failed."""

        def is_ready():
            self.settle()
            primaries, listings = self.primaries, [s.do("CLUSTER", "NODES") for s in self.servers]
            return (
                len(primaries) == 3
                and all(any(each.follows(one) for each in self.servers) for one in primaries)
                and all(b"fail" not in each and each.count(b"master") == 3 for each in listings)
            )

        until(is_ready)

    @contextmanager
    def moving(self, key, target):
        """Moves the key's slot. Gives a function that moves so many keys now; the rest follow."""
        slot, source = key_slot(key), self.primary_of(key)
        source_id, target_id = (each.do("CLUSTER", "MYID") for each in (source, target))
        target.do("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.do("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)

        def move(count):
            if keys := source.do("CLUSTER", "GETKEYSINSLOT", slot, count):
                to = (ports.HOST, target.port, "", 0, 10_000)
                source.do("MIGRATE", *to, "AUTH", PASSWORD, "KEYS", *keys)
            return keys

        yield move
        while move(10):
            pass
        for each in dict.fromkeys([target, source, *self.primaries]):
            each.do("CLUSTER", "SETSLOT", slot, "NODE", target_id)

    def move_slot(self, key, target):
        with self.moving(key, target):
            pass


@contextmanager
def cluster(directory, *, replicas=0, empty=0, tls=None):
    """Three primaries with so many replicas each, and `empty` more with no slots."""
    with ExitStack() as stack:
        servers, bus_ports = [], []
        for _ in range(3 * (1 + replicas) + empty):
            bus_ports.append(ports.any_free())
            config = f"""
                cluster-enabled yes
                cluster-port {bus_ports[-1]}
                cluster-node-timeout {DOWN_AFTER_MILLISECONDS}
                cluster-require-full-coverage no
                cluster-replica-validity-factor 0
                cluster-allow-replica-migration no
            """
            servers.append(stack.enter_context(Server(directory, config, tls=tls)))
        for number, server in enumerate(servers):
            server.do("CLUSTER", "SET-CONFIG-EPOCH", 1 + number)
            if number < 3:
                first, after = (REDIS_CLUSTER_HASH_SLOTS * n // 3 for n in (number, number + 1))
                server.do("CLUSTER", "ADDSLOTSRANGE", first, after - 1)
            for met, bus_port in zip(servers[:number], bus_ports, strict=False):
                server.do("CLUSTER", "MEET", ports.HOST, met.port, bus_port)
        nodes = Cluster(servers, tls)
        nodes.settle()
        pairs = list(zip(servers[3:], servers[:3] * replicas, strict=False))
        for replica, primary in pairs:
            replica.do("CLUSTER", "REPLICATE", primary.do("CLUSTER", "MYID"))
        until(lambda: all(replica.follows(primary) for replica, primary in pairs))
        until(lambda: all(_replicas_known_to(each) == len(pairs) for each in servers))
        yield nodes


class SentinelSet:
    primary_count = 1

    def __init__(self, servers, sentinels, tls):
        self.servers = servers
        self.sentinels = sentinels
        self.url = _url(
            "+sentinel", sentinels, f"/{SERVICE}/0", tls, sentinel_password=SENTINEL_PASSWORD
        )
        self.settings = {"REDIS_URL": self.url}

    @property
    def primaries(self):
        return [self.primary]

    @property
    def primary(self):
        """As the first Sentinel that is up has it."""
        asked = next(each for each in self.sentinels if each.is_up)
        port = int(asked.do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE)[1])
        return next(each for each in self.servers if each.port == port)

    @property
    def replica(self):
        (other,) = set(self.servers) - {self.primary}
        return other

    def settle(self):
        """Waits until a failover is possible."""

        def is_ready(sentinel):
            known = sentinel.client.sentinel_master(SERVICE)
            replicas = sentinel.client.sentinel_slaves(SERVICE)
            return (
                (known["flags"], known["port"]) == ("master", self.primary.port)
                and known["num-other-sentinels"] == len(self.sentinels) - 1
                and [(each["flags"], each["master-link-status"]) for each in replicas]
                == [("slave", "ok")]
            )

        until(lambda: self.replica.follows(self.primary) and all(map(is_ready, self.sentinels)))

    def fail_over(self):
        """The old primary is left running, and for some seconds still believes that it is one."""
        successor = self.replica
        until(lambda: self.sentinels[0].do("SENTINEL", "FAILOVER", SERVICE))
        until(lambda: self.primary is successor)


@contextmanager
def sentinel_set(directory, *, tls=None):
    """A primary, a replica and three Sentinels. Call `settle` before a failover."""
    with ExitStack() as stack:
        primary = stack.enter_context(Server(directory, tls=tls))
        following = f"replicaof {ports.HOST} {primary.port}"
        replica = stack.enter_context(Server(directory, following, tls=tls))
        until(lambda: replica.follows(primary))
        config = f"""
            sentinel monitor {SERVICE} {ports.HOST} {primary.port} 2
            sentinel auth-pass {SERVICE} "{PASSWORD}"
            sentinel down-after-milliseconds {SERVICE} {DOWN_AFTER_MILLISECONDS}
            sentinel failover-timeout {SERVICE} {2 * DOWN_AFTER_MILLISECONDS}
        """
        sentinels = [
            stack.enter_context(Server(directory, config, tls=tls, is_sentinel=True))
            for _ in range(3)
        ]
        yield SentinelSet([primary, replica], sentinels, tls)


def store_at(url):
    """FlowRank's own client. Those of different URLs share nothing, as if in two processes."""
    store = Store("INDEX_REDIS_URL")
    store.url = url
    return store


def certificate(directory):
    """A self-signed one for loopback, with its key."""
    directory.mkdir(parents=True, exist_ok=True)
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        f"-keyout key.pem -out cert.pem -subj /CN=redis -addext subjectAltName=IP:{ports.HOST}"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


def _trusting(tls):
    return {"ssl_ca_certs": f"{tls}/cert.pem"}


def _url(kind, servers, path, tls, **options):
    hosts = ",".join(f"{ports.HOST}:{each.port}" for each in servers)
    query = urlencode(options | (_trusting(tls) if tls else {}))
    scheme = "rediss" if tls else "redis"
    return f"{scheme}{kind}://:{quote(PASSWORD, safe='')}@{hosts}{path}?{query}".removesuffix("?")


def _replicas_known_to(server):
    return server.do("CLUSTER", "NODES").count(b"slave")


def until(check):
    """As `eventually`, through a server's refusals."""

    def is_so():
        with suppress(redis.RedisError):
            return check()

    return eventually(is_so, PATIENCE_SECONDS)
