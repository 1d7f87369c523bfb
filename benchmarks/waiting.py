"""Waiting on a condition, for a bounded time."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks.errors import BenchmarkError


async def wait_until(
    what: str,
    obstacle: Callable[[], Awaitable[str | None]],
    *,
    seconds: float,
    every_seconds: float = 0.25,
) -> None:
    """`obstacle` says what is still in the way, or None when nothing is."""
    deadline = time.monotonic() + seconds
    while (reason := await obstacle()) is not None:
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {seconds:g} s for {what}: {reason}")
        await asyncio.sleep(every_seconds)


async def within(seconds: float, work: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(work, seconds)
    except TimeoutError:
        raise BenchmarkError(f"Gave up after {seconds:g} s.") from None
