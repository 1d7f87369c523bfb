"""The processes under test: a `flowrank up`, its commands and its Redis."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import redis

from benchmarks import footprint
from benchmarks.client import Client
from benchmarks.errors import BenchmarkError
from benchmarks.loopback import Address, require_loopback
from benchmarks.waiting import wait_until
from operations.local import python
from operations.local.data_dir import DataDir

FLOWRANK = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]
COMMAND_SECONDS = 120


@dataclass(frozen=True)
class Stack:
    data: Path
    address: Address
    supervisor: subprocess.Popen[bytes] | None = None

    async def wait_until_up(self, client: Client) -> None:
        async def obstacle() -> str | None:
            if self.supervisor and self.supervisor.poll() is not None:
                output = _log(self.data).read_text()[-2000:]
                raise BenchmarkError(
                    f"`flowrank up` stopped. To use one that is running, pass --url.\n{output}"
                )
            answer = await client.call("GET", "/readyz", "")
            return None if answer.ok else str(answer)

        await wait_until(f"FlowRank at {self.address}", obstacle, seconds=180)

    def command(self, *arguments: str) -> str:
        done = subprocess.run(
            [*FLOWRANK, *arguments],
            env={**os.environ, "FLOWRANK_DATA": str(self.data)},
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
        )
        if done.returncode:
            raise BenchmarkError(f"`flowrank {' '.join(arguments)}` failed: {done.stderr[-2000:]}")
        return done.stdout.strip()

    async def watched_command(self, *arguments: str, **settings: str) -> float:
        """Runs a long command to its end, and gives its peak resident memory in MiB."""
        process = await asyncio.create_subprocess_exec(
            *FLOWRANK,
            *arguments,
            env={**os.environ, "FLOWRANK_DATA": str(self.data), **settings},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            async with footprint.watched([psutil.Process(process.pid)]) as memory:
                output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            ending = output[-2000:].decode(errors="replace")
            raise BenchmarkError(f"`flowrank {' '.join(arguments)}` failed: {ending}")
        return memory.peak_mib

    def setting(self, name: str) -> str:
        return DataDir(self.data).read_env()[name]

    def redis_info(self) -> dict[str, str]:
        with self._redis() as connection:
            return {name: str(value) for name, value in connection.info().items()}

    def count_redis_keys(self, pattern: str) -> int:
        with self._redis() as connection:
            return len(set(connection.scan_iter(pattern, count=10_000)))

    def delete_redis_key(self, key: str) -> None:
        with self._redis() as connection:
            connection.delete(key)

    def family(self, name: str) -> list[psutil.Process]:
        """One of the processes that `up` runs, and its descendants."""
        process = psutil.Process(int((self.data / "run" / f"{name}.pid").read_text()))
        return [process, *process.children(recursive=True)]

    def processes(self) -> set[psutil.Process]:
        """Those with a pid file, the `up` that supervises them, and all their descendants."""
        found: set[psutil.Process] = set()
        for file in (self.data / "run").glob("*.pid"):
            with suppress(psutil.NoSuchProcess):
                process, *descendants = self.family(file.stem)
                found |= {process, *descendants}
                if (parent := process.parent()) and "up" in parent.cmdline():
                    found.add(parent)
        return found

    @contextmanager
    def paused(self, name: str) -> Iterator[None]:
        family = self.family(name)
        try:
            signal_all(family, psutil.Process.suspend)
            yield
        finally:
            signal_all(family, psutil.Process.resume)

    @contextmanager
    def also_running(self, command: list[str]) -> Iterator[None]:
        """A further web server or worker of this install."""
        with _log(self.data).open("ab") as log:
            process = subprocess.Popen(
                command,
                env=python.environment(DataDir.create(self.data)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(COMMAND_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)

    def _redis(self) -> redis.Redis:
        url = self.setting("REDIS_URL")
        if (parts := urlsplit(url)).scheme != "unix":
            require_loopback(parts.hostname or "")
        return redis.Redis.from_url(url, socket_timeout=10)


@contextmanager
def started(data: Path, port: int | None, **settings: str) -> Iterator[Stack]:
    address = Address("127.0.0.1", port or free_port())
    data.mkdir(parents=True, exist_ok=True)
    with _log(data).open("wb") as log:
        supervisor = subprocess.Popen(
            [*FLOWRANK, "up", "--no-demo", "--data", str(data), "--port", str(address.port)],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            # Ctrl-C then reaches it once, through the orderly stop below.
            start_new_session=True,
        )
    try:
        yield Stack(data, address, supervisor)
    finally:
        supervisor.terminate()
        try:
            supervisor.wait(COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            print(f"`flowrank up` (pid {supervisor.pid}) has not stopped.", file=sys.stderr)


def signal_all(family: list[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
    for process in family:
        with suppress(psutil.NoSuchProcess):
            act(process)


def is_listening(address: Address) -> bool:
    with suppress(OSError), socket.create_connection((address.host, address.port), timeout=2):
        return True
    return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _log(data: Path) -> Path:
    return data / "benchmark-up.log"
