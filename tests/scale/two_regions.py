"""Two whole regions on loopback, joined by links that can be cut."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import psycopg

from operations.local import ports, programs
from tests.operations.local.up_process import FLOWRANK
from tests.support.client import GameClient
from tests.support.environment import user_environment
from tests.support.redis_sets import Server
from tests.support.waiting import eventually

MAX_LAG_SECONDS = 25
PATIENCE_SECONDS = 120
# PostgreSQL refuses to run as root.
_ACCOUNT = {"user": pwd.getpwnam("nobody").pw_uid} if os.geteuid() == 0 else {}


class _Passage(BaseRequestHandler):
    def handle(self):
        link = self.server
        with suppress(OSError), socket.create_connection((ports.HOST, link.upstream)) as onward:
            self.ends = (self.request, onward)
            link.passages.add(self)
            if not link.is_refusing:
                threading.Thread(target=self.pump, args=self.ends, daemon=True).start()
                self.pump(onward, self.request)
        link.passages.discard(self)

    def pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                self.server.flowing.wait()
                sink.sendall(chunk)
        self.close()

    def close(self):
        for end in self.ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Link(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__((ports.HOST, 0), _Passage)
        self.upstream, self.port = upstream, self.server_address[1]
        self.passages, self.is_refusing, self.flowing = set(), False, threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def silence(self):
        """Neither end is told."""
        self.flowing.clear()

    def cut(self):
        self.is_refusing = True
        for passage in list(self.passages):
            passage.close()

    def reconnect(self):
        self.is_refusing = False
        self.flowing.set()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()


class Postgres:
    def __init__(self, directory):
        self.port = ports.any_free()
        self.url = f"postgresql://flowrank@{ports.HOST}:{self.port}/postgres"
        self._data = directory
        self._process = None

    def create(self):
        self._run("initdb", "--username=flowrank", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def copy(self, link, name):
        """As docs/regions.md does it."""
        self.stop()
        shutil.rmtree(self._data, ignore_errors=True)
        source = f"host={ports.HOST} port={link.port} user=flowrank application_name={name}"
        self._run("pg_basebackup", f"--dbname={source}", "-R", "--checkpoint=fast", "--no-sync")
        self.start()

    def start(self):
        options = {
            "port": self.port,
            "listen_addresses": ports.HOST,
            "unix_socket_directories": "",
            "hot_standby_feedback": "on",
            "wal_keep_size": "256MB",
            "wal_retrieve_retry_interval": "200ms",
            "log_min_messages": "panic",
        }
        command = [programs.postgres_bin() / "postgres", "-D", self._data]
        command += [f"--{name}={value}" for name, value in options.items()]
        self._process = subprocess.Popen(command, cwd="/", **_ACCOUNT)
        eventually(self._answers, PATIENCE_SECONDS)

    def stop(self):
        """As a crash does."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def ask(self, statement, *parameters):
        with psycopg.connect(self.url, autocommit=True) as line:
            cursor = line.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def wait_for(self, standby):
        self.ask(f"ALTER SYSTEM SET synchronous_standby_names = '{standby}'")
        self.ask("SELECT pg_reload_conf()")

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.ask("SELECT 1")

    def _run(self, program, *arguments):
        command = [programs.postgres_bin() / program, f"--pgdata={self._data}", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/", **_ACCOUNT)


class Region:
    def __init__(self, name, directory, stack):
        self.name, self.directory, self.port = name, directory, ports.any_free()
        self.url = f"http://{ports.HOST}:{self.port}"
        self.postgres = Postgres(directory / f"{name}-postgres")
        stack.callback(self.postgres.stop)
        self.index = stack.enter_context(Server(directory))
        self.common = stack.enter_context(Server(directory))
        # The ways in from the other region.
        self.to_web = stack.enter_context(Link(self.port))
        self.to_postgres = stack.enter_context(Link(self.postgres.port))
        self.to_index = stack.enter_context(Link(self.index.port))
        self.links = (self.to_web, self.to_postgres, self.to_index)
        self.settings = {
            "REGION": name,
            "REGION_MAX_LAG_SECONDS": str(MAX_LAG_SECONDS),
            "DATABASE_URL": self.postgres.url,
            "REDIS_URL": self.common.url,
            "INDEX_REDIS_URL": self.index.url,
            "LOG_FORMAT": "text",
            "METRICS_TOKEN": name,
        }
        self._processes = []
        stack.callback(self.stop)

    def start(self):
        web = ["web", f"--port={self.port}", "--processes=2"]
        beat = ["beat"]
        with (self.directory / f"{self.name}.log").open("a") as log:
            for role in (web, ["worker", "--processes=2"], ["background", "--processes=1"], beat):
                self._processes.append(self._launch("serve", *role, output=log))

    def stop(self):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._processes = []

    def run(self, *arguments, status=0):
        process = self._launch(*arguments, output=subprocess.PIPE)
        output, _ = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, output
        return output

    def follow(self, owner):
        self.postgres.copy(owner.to_postgres, self.name)
        self.index.client.replicaof(ports.HOST, owner.to_index.port)

    @property
    def log(self):
        return (self.directory / f"{self.name}.log").read_text()

    def get(self, path):
        assert all(process.poll() is None for process in self._processes), self.log
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, trust_env=False, verify=False, timeout=10)

    def always_says(self, **wanted):
        """Often enough that each of its web processes will have been asked."""
        answers = (self.get("/regionz") for _ in range(12))
        return all(each and wanted.items() <= each.json().items() for each in answers)

    def is_ready(self):
        return all(each and each.is_success for each in map(self.get, ["/readyz"] * 12))

    def _launch(self, *arguments, output):
        return subprocess.Popen(
            [FLOWRANK, *arguments],
            env=user_environment(**self.settings),
            cwd=self.directory,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )


class Pair:
    def __init__(self, directory, stack):
        self.owner, self.follower = Region("eu", directory, stack), Region("us", directory, stack)
        both = (self.owner, self.follower)
        addresses = ",".join(f"{each.name}=http://{ports.HOST}:{each.to_web.port}" for each in both)
        self.settings = {"REGIONS": addresses, "SECRET_KEY": secrets.token_hex(32)}
        for each in both:
            each.settings |= self.settings
        self.links = self.owner.links + self.follower.links

    def start(self):
        self.owner.postgres.create()
        self.owner.run("migrate")
        self.owner.run("games", "create", "game")
        self.key = self.owner.run("keys", "create", "game", "--role", "manager").strip()
        self.follower.follow(self.owner)
        self.owner.start()
        self.follower.start()

    def heal(self):
        """Whichever region owns writes gets the other as its synchronous standby."""
        self.reconnect()
        owner, follower = self.owner, self.follower
        if follower.postgres.ask("SELECT pg_is_in_recovery()") == [(False,)]:
            follower.follow(owner)
        owner.postgres.wait_for(follower.name)
        for region, role in [(owner, "owner"), (follower, "follower")]:
            wanted = {"role": role, "owner": owner.name, "standby": follower.name}
            eventually(lambda r=region, w=wanted: r.always_says(**w), PATIENCE_SECONDS)
            eventually(region.is_ready, PATIENCE_SECONDS)
        eventually(lambda: follower.index.client.info()["master_link_status"] == "up")

    def cut(self):
        for link in self.links:
            link.cut()

    def reconnect(self):
        for link in self.links:
            link.reconnect()

    def promote(self, *options):
        output = self.follower.run("regions", "promote", *options)
        self.owner, self.follower = self.follower, self.owner
        eventually(lambda: self.owner.always_says(role="owner"))
        eventually(self.owner.is_ready, PATIENCE_SECONDS)
        return output

    def client(self, region):
        keys = dict.fromkeys(("server", "moderator", "manager"), self.key)
        return GameClient(region.url, "game", keys)


@contextmanager
def two_regions():
    with tempfile.TemporaryDirectory(prefix="flowrank-regions-") as name, ExitStack() as stack:
        if _ACCOUNT:
            shutil.chown(name, _ACCOUNT["user"])
        pair = Pair(Path(name), stack)
        pair.start()
        yield pair


def now():
    return datetime.now(UTC)


def as_of(answer):
    return datetime.fromisoformat(answer["asOf"])
