"""Resident memory, sampled while something runs."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import psutil

SAMPLE_SECONDS = 0.05
MIB = 2**20


class Footprint:
    def __init__(self, processes: Iterable[psutil.Process]) -> None:
        self._processes = list(processes)
        self._first: dict[int, int] = {}
        self._peak: dict[int, int] = {}

    @property
    def peak_mib(self) -> float:
        """Of the largest process."""
        return max(self._peak.values(), default=0) / MIB

    @property
    def growth_mib(self) -> float:
        """Each process's rise from its first sample to its peak, added up."""
        return (sum(self._peak.values()) - sum(self._first.values())) / MIB

    def sample(self) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                resident = process.memory_info().rss
                self._first.setdefault(process.pid, resident)
                self._peak[process.pid] = max(resident, self._peak.get(process.pid, 0))


@asynccontextmanager
async def watched(processes: Iterable[psutil.Process]) -> AsyncIterator[Footprint]:
    footprint = Footprint(processes)

    async def keep_sampling() -> None:
        while True:
            await asyncio.sleep(SAMPLE_SECONDS)
            footprint.sample()

    footprint.sample()
    sampling = asyncio.create_task(keep_sampling())
    try:
        yield footprint
    finally:
        sampling.cancel()
    footprint.sample()
