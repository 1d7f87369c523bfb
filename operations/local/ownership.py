"""Only one `up` may own a data directory, and nothing is left running once it has gone.

Run as a module this is the warden: it sleeps until its owner dies, however that happens, and then
stops whatever the owner left behind.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from operations.local import processes, python
from operations.local.data_dir import DataDir
from operations.local.errors import StartError


@contextmanager
def owning(data: DataDir) -> Iterator[list[str]]:
    """Yields the names of the processes of an earlier run that it had to stop."""
    with (data.run / "up.lock").open("a+") as owner, (data.run / "warden.lock").open("a") as shared:
        try:
            fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            owner.seek(0)
            raise StartError(
                f"FlowRank is already running on {data.root} (pid {owner.read().strip()}). "
                "Stop it first, or give this one a directory of its own with --data."
            ) from None
        owner.truncate(0)
        print(os.getpid(), file=owner, flush=True)

        # The warden inherits this lock, so a new owner waits here while an old warden cleans up.
        fcntl.flock(shared, fcntl.LOCK_EX)
        leftovers = processes.stop_recorded(data)
        with subprocess.Popen(
            python.command(__name__, str(data.root)),
            env=python.environment(data),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[shared.fileno()],
            start_new_session=True,
        ) as warden:
            try:
                yield leftovers
            finally:
                warden.kill()


def is_owned(data: DataDir) -> bool:
    """Whether an `up` is running on the directory. It changes nothing there."""
    try:
        with (data.run / "up.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


if __name__ == "__main__":
    sys.stdin.read()
    processes.stop_recorded(DataDir(Path(sys.argv[1])))
