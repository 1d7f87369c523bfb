"""The `flowrank up` under test: its processes, its commands and its database."""

import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.faults.api import PATIENCE_SECONDS
from tests.operations.local.up_process import FLOWRANK, Up, alive
from tests.support.environment import user_environment
from tests.support.waiting import eventually


class Stack(Up):
    def __init__(self, directory: Path, source: Path, port: int | None, redis_set=None):
        directory.mkdir(parents=True, exist_ok=True)
        variables = {"PYTHONPATH": str(source)} | (redis_set.settings if redis_set else {})
        self._variables = variables | {"WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}
        super().__init__(directory / "data", "--no-demo", port=port, **self._variables)
        self.redis_set = redis_set
        self._source = source
        self._holds, self._holds_lock = 0, threading.Lock()

    def start_from(self, dump: Path):
        """After `stop`, a new install takes this one's place and port."""
        data = self.data.with_name(f"data-{dump.stem}")
        super().__init__(data, "--restore", str(dump), port=self.port, **self._variables)
        self.ready()

    def command(self, *arguments) -> subprocess.CompletedProcess:
        return subprocess.run(
            [FLOWRANK, *arguments],
            env=user_environment(FLOWRANK_DATA=str(self.data), PYTHONPATH=str(self._source)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def database(self) -> psycopg.Connection:
        """Waits until PostgreSQL answers."""

        def connect():
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.env["DATABASE_URL"], autocommit=True)

        return eventually(connect, PATIENCE_SECONDS)

    def family(self, name) -> list[psutil.Process]:
        """A supervised process, once it is running, and then its descendants."""

        def find():
            with suppress(psutil.NoSuchProcess):
                if (pid := self.pid(name)) and alive([leader := psutil.Process(pid)]):
                    return [leader, *leader.children(recursive=True)]
            return None

        return eventually(find, PATIENCE_SECONDS)

    @contextmanager
    def down(self, name):
        """Kills a process and its children, and lets it be started again when the block ends."""
        family = self.family(name)
        with self._supervisor_held():
            kill(family)
            yield
        self.family(name)

    @contextmanager
    def _supervisor_held(self):
        supervisor = psutil.Process(self.process.pid)
        with self._holds_lock:
            self._holds += 1
            supervisor.suspend()
        try:
            yield
        finally:
            with self._holds_lock:
                self._holds -= 1
                if not self._holds:
                    supervisor.resume()


def kill(processes):
    _each(processes, psutil.Process.kill)
    eventually(lambda: not alive(processes))


@contextmanager
def paused(processes):
    _each(processes, psutil.Process.suspend)
    try:
        yield
    finally:
        _each(processes, psutil.Process.resume)


def _each(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)
