"""Which processes the CPU's time goes to."""

import time
from contextlib import suppress

import psutil

from benchmarks.stack import Stack

_PARTS = {
    "PostgreSQL": ["postgres"],
    "Redis": ["redis"],
    "web": ["web"],
    "workers": ["worker", "background", "beat"],
}


def seconds_of(process: psutil.Process) -> float:
    """A process that ends passes its time to its parent, so a family's sum never loses it."""
    with suppress(psutil.NoSuchProcess):
        times = process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system
    return 0


class CpuProfile:
    """Counts from when it is made. The generator is this process, with the wrk that it runs."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._started, self._before = time.perf_counter(), self._seconds()

    def note(self, count: int, unit: str) -> str:
        spent = {part: now - self._before[part] for part, now in self._seconds().items()}
        each = ", ".join(f"{part} {1e6 * own / max(1, count):.0f}" for part, own in spent.items())
        cores = sum(spent.values()) / (time.perf_counter() - self._started)
        return f"µs of CPU for each {unit}: {each}; {cores:.2f} cores in all"

    def _seconds(self) -> dict[str, float]:
        return {
            part: sum(seconds_of(each) for name in names for each in self._stack.family(name))
            for part, names in _PARTS.items()
        } | {"generator": seconds_of(psutil.Process())}
