"""Starting an install's processes, and starting them again when they die."""

import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from operations.local import logs, ownership, processes
from operations.local.data_dir import DataDir
from operations.local.errors import StartError, StopRequested

START_TIMEOUT_SECONDS = 120
LOG_CHECK_SECONDS = 2
# The index is how many times in a row a process has died within SETTLED_SECONDS of starting.
RESTART_DELAYS_SECONDS = (0, 0, 0.5, 1, 2, 5)
SETTLED_SECONDS = 10


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    popen_options: Mapping[str, Any] = field(default_factory=dict)
    before_start: Callable[[], None] = lambda: None
    # Called with the pid every few seconds, once the install has started.
    while_running: Callable[[int], None] = lambda pid: None


@dataclass
class Child:
    program: Program
    process: subprocess.Popen[bytes]
    log_start_byte: int
    started_at: float
    early_deaths: int


class Supervisor:
    """Does all its work on the caller's thread. Each child has a thread that only awaits it."""

    def __init__(self, data: DataDir, say: Callable[[str], None]) -> None:
        self.data = data
        self._say = say
        self._children: dict[str, Child] = {}
        self._exits: queue.SimpleQueue[Child | None] = queue.SimpleQueue()
        self._stop_requested = False

    def request_stop(self) -> None:
        """Safe in a signal handler. The wait in progress, or the next, raises StopRequested."""
        self._stop_requested = True
        self._exits.put(None)

    def start(self, program: Program, early_deaths: int = 0) -> Child:
        try:
            program.before_start()
            with self._log(program.name).open("ab") as log:
                log_start_byte = log.tell()
                # In a session of its own, so that Ctrl-C reaches only `up`, which stops in order.
                process = subprocess.Popen(
                    program.command,
                    env=program.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **{"cwd": self.data.run, **program.popen_options},
                )
        except OSError as error:
            raise StartError(f"Cannot start {program.name}: {error}") from None
        try:
            processes.record(self.data, program.name, process.pid)
        except OSError as error:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise StartError(f"Cannot write the pid file of {program.name}: {error}") from None
        child = Child(program, process, log_start_byte, time.monotonic(), early_deaths)
        self._children[program.name] = child
        threading.Thread(target=self._await_exit, args=[child], daemon=True).start()
        return child

    def run(self, program: Program) -> None:
        """Runs a step of the start-up to its end."""
        step = self.start(program)
        while (ended := self._next_exit(LOG_CHECK_SECONDS)) is None:
            logs.rotate(self.data)
        if ended is not step or step.process.returncode != 0:
            raise self._failure(ended)
        processes.forget(self.data, program.name)
        del self._children[program.name]

    def wait_until(
        self,
        is_ready: Callable[[], bool],
        *names: str,
        timeout_seconds: float = START_TIMEOUT_SECONDS,
    ) -> None:
        """Waits until `is_ready`. A child that dies during start-up is an error, not restarted."""
        deadline = time.monotonic() + timeout_seconds
        while not is_ready():
            if ended := self._next_exit(0.1):
                raise self._failure(ended)
            if time.monotonic() > deadline:
                tails = "\n".join(self._tail(self._children[name]) for name in names)
                raise StartError(
                    f"Not ready after {timeout_seconds:.0f} s: {', '.join(names)}.\n{tails}"
                )

    def keep_running(self) -> None:
        """Restarts whatever dies, until a stop is requested."""
        due: dict[str, float] = {}
        while True:
            waits = [at - time.monotonic() for at in due.values()]
            if child := self._next_exit(max(0, min([LOG_CHECK_SECONDS, *waits]))):
                due[child.program.name] = time.monotonic() + self._clear_up_after(child)
            for name in [name for name, at in due.items() if at <= time.monotonic()]:
                try:
                    self.start(self._children[name].program, self._children[name].early_deaths)
                    del due[name]
                except StartError as error:
                    self._say(str(error))
                    due[name] = time.monotonic() + RESTART_DELAYS_SECONDS[-1]
            for name in filter(self.is_running, self._children):
                self._children[name].program.while_running(self._children[name].process.pid)
            logs.rotate(self.data)

    def is_running(self, name: str) -> bool:
        return self._children[name].process.returncode is None

    def stop(self) -> None:
        """It does not read the pid files, which may have been deleted with their directory."""
        children = {name: child.process for name, child in self._children.items()}
        processes.stop(
            self.data,
            {name: process.pid for name, process in children.items()},
            running=[name for name, process in children.items() if process.returncode is None],
        )

    def _clear_up_after(self, child: Child) -> float:
        """Clears up after a death, and returns the seconds to wait before the restart."""
        name = child.program.name
        processes.kill_orphans(self.data, name, child.process.pid)
        processes.forget(self.data, name)
        settled = time.monotonic() - child.started_at > SETTLED_SECONDS
        child.early_deaths = 0 if settled else child.early_deaths + 1
        last = len(RESTART_DELAYS_SECONDS) - 1
        if child.early_deaths < last:
            self._say(f"{name} {_ending(child)}; starting it again.")
        elif child.early_deaths == last:
            self._say(
                f"{name} keeps failing; it will be tried every {RESTART_DELAYS_SECONDS[last]} s.\n"
                + self._tail(child)
            )
        return RESTART_DELAYS_SECONDS[min(child.early_deaths, last)]

    def _await_exit(self, child: Child) -> None:
        child.process.wait()
        self._exits.put(child)

    def _next_exit(self, timeout_seconds: float) -> Child | None:
        child = None
        with suppress(queue.Empty):
            child = self._exits.get(timeout=timeout_seconds)
        if self._stop_requested:
            raise StopRequested
        return child

    def _failure(self, child: Child) -> StartError:
        return StartError(
            f"{child.program.name} {_ending(child)} during start-up.\n{self._tail(child)}"
        )

    def _log(self, name: str) -> Path:
        return self.data.logs / f"{name}.log"

    def _tail(self, child: Child) -> str:
        return logs.tail(self._log(child.program.name), child.log_start_byte)


@contextmanager
def supervising(data: DataDir, say: Callable[[str], None]) -> Iterator[Supervisor]:
    """Takes over the directory. All that the supervisor starts is stopped on the way out."""
    with ownership.owning(data) as leftovers:
        if leftovers:
            say(f"Stopped what an earlier run left behind: {', '.join(leftovers)}.")
        supervisor = Supervisor(data, say)
        try:
            yield supervisor
        finally:
            supervisor.stop()


def _ending(child: Child) -> str:
    code = child.process.returncode
    return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
