"""An install's private Redis or Valkey. deploy/start-redis does the same under Compose."""

import os
import time
from contextlib import suppress

import psutil
from redis import RedisError

from foundation.stores.redis import survey
from operations.local import ports, programs
from operations.local.data_dir import DataDir, write_private
from operations.local.errors import StartError
from operations.local.supervisor import Program, Supervisor

PASSWORD = "redis-password"
LOAD_TIMEOUT_SECONDS = 900
# An erased player may be in an older snapshot, and the outbox no longer reaches back to it.
SNAPSHOT_KEPT_SECONDS = 15 * 60

SETTINGS = {
    "maxmemory-policy": "noeviction",
    # With any rule, Redis saves as it stops, and workers choose the other times.
    "save": "31536000 1",
    # A snapshot only saves time, so a full disk must keep Redis neither from writing nor stopping.
    "stop-writes-on-bgsave-error": "no",
    "shutdown-on-sigterm": "force",
    # Compressing makes a save take a fifth longer, for a file that is a fifth smaller.
    "rdbcompression": "no",
    # If memory runs out during a save, Linux then kills the process that is saving.
    "oom-score-adj": "yes",
}


def start(supervisor: Supervisor) -> str:
    """Starts the server, waits until it has loaded its snapshot, and returns its URL."""
    data = supervisor.data
    config = data.run / "redis.conf"
    port, password = ports.stable(data, "redis"), data.secret(PASSWORD)
    settings = {"bind": ports.HOST, "port": port, "requirepass": password, **SETTINGS}
    write_private(config, "".join(f"{name} {value}\n" for name, value in settings.items()))
    url = f"redis://default:{password}@{ports.HOST}:{port}/0"
    snapshot = _Snapshot(data, url)
    program = Program(
        "redis",
        [str(programs.redis_server()), str(config)],
        {**os.environ, "LC_ALL": "C"},
        before_start=snapshot.before_start,
        while_running=snapshot.look_after,
    )
    while True:
        supervisor.start(program)
        try:
            supervisor.wait_until(snapshot.is_loaded, "redis", timeout_seconds=LOAD_TIMEOUT_SECONDS)
        except StartError:
            if not snapshot.file.exists() or supervisor.is_running("redis"):
                raise
        else:
            return url


def remove_snapshots(data: DataDir, pattern: str = "*.rdb", older_than: float = 0) -> None:
    for file in data.run.glob(pattern):
        with suppress(OSError):
            if not older_than or time.time() - file.stat().st_mtime > older_than:
                file.unlink()


class _Snapshot:
    def __init__(self, data: DataDir, url: str) -> None:
        self.file = data.run / "dump.rdb"
        self._data, self._url = data, url
        self._is_loading = False

    def before_start(self) -> None:
        """A snapshot gets one try. If Redis died while loading it, it is damaged or too large."""
        if self._is_loading:
            self.file.unlink(missing_ok=True)
        remove_snapshots(self._data, "temp-*.rdb")
        self._is_loading = True

    def is_loaded(self) -> bool:
        if self._is_loading:
            with suppress(RedisError):
                (info,) = survey.primaries("REDIS_URL", self._url).values()
                self._is_loading = info["loading"] != "0"
        return not self._is_loading

    def look_after(self, pid: int) -> None:
        if self.is_loaded():
            remove_snapshots(self._data, older_than=SNAPSHOT_KEPT_SECONDS)
        if any(self._data.run.glob("temp-*.rdb")):
            with suppress(psutil.Error):
                for saver in psutil.Process(pid).children():
                    saver.nice(19)  # Reads and scores come first.
