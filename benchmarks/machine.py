"""What the figures were measured on, and whether anything else was using it."""

import asyncio
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.stack import Stack

QUIET_PERCENT = 10
QUIET_WAIT_SECONDS = 30


async def wait_for_quiet() -> float | None:
    """Lets vacuums and checkpoints end. Gives the CPU share still in use if they do not."""
    busy_percent = psutil.cpu_percent()
    for _ in range(QUIET_WAIT_SECONDS):
        await asyncio.sleep(1)
        if (busy_percent := psutil.cpu_percent()) < QUIET_PERCENT:
            return None
    return busy_percent


def describe(stack: Stack) -> list[str]:
    model = _find(r"Model name:\s*(.+)", "lscpu")
    memory_gib = psutil.virtual_memory().total / 2**30
    checkout = str(Path(__file__).parent)
    postgres = psutil.Process(int((stack.data / "run" / "postgres.pid").read_text())).cmdline()[0]
    versions = {
        "FlowRank": _find(r"^(\S+)$", "git", "-C", checkout, "describe", "--always", "--dirty"),
        "Python": platform.python_version(),
        "Django": version("django"),
        "uvicorn": version("uvicorn"),
        "PostgreSQL": _find(r"\(PostgreSQL\) (\S+)", postgres, "--version"),
        "Redis": stack.redis_info()["redis_version"],
        "wrk": _find(r"wrk (\S+)", "wrk", "--version"),
    }
    return [
        f"{psutil.cpu_count()} {platform.machine()} cores ({model}), {memory_gib:.0f} GiB, "
        f"{platform.system()} {platform.release()}; shared by the generator and every server",
        ", ".join(f"{name} {number}" for name, number in versions.items()),
    ]


def _find(pattern: str, *command: str) -> str:
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return "unknown"
    return found[1] if (found := re.search(pattern, output)) else "unknown"
