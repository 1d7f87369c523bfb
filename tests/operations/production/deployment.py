"""The processes of deploy/compose.yaml, run by its commands without containers."""

import os
import shutil
import ssl
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg
import yaml

from operations.local import ports
from tests.operations.local.up_process import FLOWRANK
from tests.support.client import GameClient
from tests.support.environment import user_environment
from tests.support.source import ROOT
from tests.support.waiting import eventually

DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
PROCESSES = ("web", "worker", "background", "beat")
DOMAIN = "localhost"  # For which Caddy is its own certificate authority.


def new_database(server_url, name, options=""):
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} {options}")
    return urlsplit(server_url)._replace(path=f"/{name}").geturl()


def make_env(directory, domain=DOMAIN):
    shutil.copy(DEPLOY / "make-env", directory)
    return subprocess.run([directory / "make-env", domain], capture_output=True, text=True)


def read_env(directory):
    return dict(line.split("=", 1) for line in (directory / ".env").read_text().splitlines())


class Deployment:
    def __init__(self, directory, stores):
        self.directory = directory
        self.port = ports.any_free()
        self.url = f"http://{DOMAIN}:{self.port}"
        self.processes = {}
        make_env(directory)
        self.settings = {
            "ALLOWED_HOSTS": f"{DOMAIN},web",
            "TRUSTED_PROXIES": "127.0.0.1",
            "SECRET_KEY": read_env(directory)["SECRET_KEY"],
            "DATABASE_URL": stores.database_url,
            "REDIS_URL": stores.redis_url,
        }
        assert self.settings.keys() == SERVICES["web"]["environment"].keys()

    def launch(self, *arguments, output=subprocess.PIPE, **settings):
        return subprocess.Popen(
            # The limit on open files that most systems start a service with.
            ["sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh", FLOWRANK, *arguments],
            env=user_environment(**self.settings | settings),
            cwd=self.directory,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments, status=0, **settings):
        return finished(self.launch(*arguments, **settings), status)

    def start(self):
        for name in PROCESSES:
            command = [word.replace("0.0.0.0", ports.HOST) for word in SERVICES[name]["command"]]
            command += ["--port", str(self.port)] if name == "web" else []
            command += [] if name == "beat" else ["--processes", "2"]
            with (self.directory / f"{name}.log").open("w") as log:
                self.processes[name] = self.launch(*command, output=log)
        eventually(self._is_ready, seconds=120)

    def _is_ready(self):
        for name, process in self.processes.items():
            assert process.poll() is None, self.log(name)
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz", trust_env=False, verify=False).is_success

    def log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def family(self):
        parents = [psutil.Process(process.pid) for process in self.processes.values()]
        return parents + [child for each in parents for child in each.children(recursive=True)]

    def signal_stop(self):
        for process in self.processes.values():
            process.terminate()

    def await_stop(self):
        statuses = {name: process.wait(timeout=30) for name, process in self.processes.items()}
        self.processes = {}
        return statuses

    def stop(self):
        self.signal_stop()
        return self.await_stop()

    def add_game(self, name):
        """With a mode `solo`. One process does what would take `flowrank` three."""
        script = (
            "from django.core.management import call_command as run;"
            f"import io; run('games', 'create', '{name}', stdout=io.StringIO());"
            f"run('keys', 'create', '{name}', '--role', 'manager')"
        )
        key = self.run("shell", "--no-imports", "--command", script).strip()
        game = GameClient(self.url, name, dict.fromkeys(("server", "moderator", "manager"), key))
        game.mode()
        return game


def finished(process, status=0):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == status, output
    return output


class Proxy:
    """Caddy with the shipped Caddyfile, moved to free ports on loopback."""

    def __init__(self, directory, upstream_port):
        self.http_port, self.port = ports.any_free(), ports.any_free()
        self.url = f"https://{DOMAIN}:{self.port}"
        self._directory = directory
        local = f"http_port {self.http_port}\nhttps_port {self.port}\ndefault_bind {ports.HOST}"
        config = (DEPLOY / "Caddyfile").read_text().replace("admin off", f"admin off\n{local}")
        (directory / "Caddyfile").write_text(config.replace("duration 10s", "duration 1s"))
        with (directory / "proxy.log").open("w") as log:
            self.process = subprocess.Popen(
                ["caddy", "run", "--config", directory / "Caddyfile"],
                env={
                    "PATH": os.environ["PATH"],
                    "DOMAIN": DOMAIN,
                    "UPSTREAM": f"{ports.HOST}:{upstream_port}",
                    **dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(directory)),
                },
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return (self._directory / "proxy.log").read_text()

    def ready(self):
        eventually(lambda: "certificate obtained" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.tls = ssl.create_default_context(cafile=next(self._directory.rglob("root.crt")))
        # The WebSocket client reads and writes from two threads, which OpenSSL cannot bear while
        # TLS 1.3's session tickets are still arriving.
        self.tls.maximum_version = ssl.TLSVersion.TLSv1_2
        eventually(self._shakes_hands)
        return self

    def _shakes_hands(self):
        with suppress(httpx.TransportError), self.client() as client:
            return client.get("/metrics")

    def client(self, **options):
        return httpx.Client(
            base_url=self.url, verify=self.tls, trust_env=False, timeout=30, **options
        )

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=30)
