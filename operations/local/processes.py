"""Pid files, and ending an install's processes without touching anyone else's.

A pid alone proves nothing, as the system reuses them. NAME.started, beside each NAME.pid, holds
the pid with a fingerprint that no other process has.
"""

import os
import signal
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from operations.local.data_dir import DataDir, read_if_present, write_private

RECORD_SUFFIXES = (".pid", ".started")
STORES = {"postgres", "redis"}
GRACE_SECONDS = 5
# As they stop, PostgreSQL writes a checkpoint and Redis a snapshot. Cut short, either takes longer
# to start.
STORE_GRACE_SECONDS = 90


def record(data: DataDir, name: str, pid: int) -> None:
    write_private(data.run / f"{name}.started", f"{pid} {_fingerprint(data, pid)}\n")
    write_private(data.run / f"{name}.pid", f"{pid}\n")


def forget(data: DataDir, name: str) -> None:
    for suffix in RECORD_SUFFIXES:
        (data.run / f"{name}{suffix}").unlink(missing_ok=True)


def stop_recorded(data: DataDir) -> list[str]:
    """Stops what a run that has died left behind, and names what was still running."""
    names = {path.stem for suffix in RECORD_SUFFIXES for path in data.run.glob(f"*{suffix}")}
    pids, running = {}, []
    for name in sorted(names):
        pid, _, fingerprint = read_if_present(data.run / f"{name}.started").strip().partition(" ")
        pids[name] = int(pid) if pid.isdecimal() else -1
        if fingerprint == _fingerprint(data, pids[name]):
            running.append(name)
    stop(data, pids, running)
    return running


def stop(data: DataDir, pids: Mapping[str, int], running: Collection[str]) -> None:
    """Stops the running processes, the stores last, and removes all orphans and pid files."""
    for names, grace_seconds in (
        (pids.keys() - STORES, GRACE_SECONDS),
        (pids.keys() & STORES, STORE_GRACE_SECONDS),
    ):
        _stop_together({name: pids[name] for name in names if name in running}, grace_seconds)
        for name in names:
            kill_orphans(data, name, pids[name])
            forget(data, name)


def kill_orphans(data: DataDir, name: str, leader_pid: int) -> None:
    """Kills the children of a process that has died. Their working directory identifies them."""

    def is_orphan(process: psutil.Process) -> bool:
        if name == "postgres":
            # Each backend leads a session of its own, so its group says nothing.
            return process.name().startswith("postgres") and works_in(process, data.cluster)
        return os.getpgid(process.pid) == leader_pid and works_in(process, data.run)

    orphans = []
    for pid in filter(None, psutil.pids()):
        with suppress(psutil.Error, OSError):
            if is_orphan(process := psutil.Process(pid)):
                process.kill()
                orphans.append(process)
    _await_exit(orphans, GRACE_SECONDS)


def works_in(process: psutil.Process, directory: Path) -> bool:
    return process.status() != psutil.STATUS_ZOMBIE and process.cwd() == str(directory)


def _stop_together(pids: dict[str, int], grace_seconds: float) -> None:
    asked = []
    for name, pid in pids.items():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # On SIGTERM PostgreSQL would wait for every client to leave.
            process.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)
            process.resume()
            asked.append(process)
    stubborn = _await_exit(asked, grace_seconds)
    for process in stubborn:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    _await_exit(stubborn, GRACE_SECONDS)


def _await_exit(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Returns those still alive. Unlike psutil.wait_procs, it neither reaps nor awaits a zombie."""
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return processes


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _fingerprint(data: DataDir, pid: int) -> str | None:
    """The process's start time, and the directory's inode.

    The inode keeps a copy of a running install from stopping the original's processes.
    """
    try:
        if psutil.LINUX:
            # Here create_time() shifts whenever the clock is set; ticks since boot do not.
            ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
            boot = read_if_present(Path("/proc/sys/kernel/random/boot_id")).strip()
            birth = f"{boot}+{ticks.decode()}"
        else:
            birth = str(psutil.Process(pid).create_time())
    except (psutil.Error, OSError, ValueError):
        return None
    directory = data.run.stat()
    return f"{birth} {directory.st_dev}:{directory.st_ino}"
