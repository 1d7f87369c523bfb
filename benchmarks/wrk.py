"""Runs wrk, flat out, over prepared requests."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from benchmarks.client import CONNECTIONS, TIMEOUT_SECONDS
from benchmarks.errors import BenchmarkError
from benchmarks.loopback import Address

SCRIPT = Path(__file__).with_name("replay.lua")
WARM_UP_SECONDS = 2
WARM_UP_REQUESTS = 50_000


class Totals(msgspec.Struct, frozen=True):
    answered: int
    seconds: float
    p50_ms: float
    p99_ms: float
    refused: int
    lost: int
    ran_out: bool

    @property
    def succeeded(self) -> int:
        return self.answered - self.refused

    def enough_for(self, seconds: int) -> int:
        """How many requests to prepare after this warm-up, which may have been a slow one."""
        return int(max(3 * self.answered / self.seconds, 10_000) * seconds)

    def faults(self) -> Iterator[str]:
        if self.refused:
            yield f"{self.refused:,} answers were 4xx or 5xx"
        if self.lost:
            yield f"{self.lost:,} requests timed out or lost their connection"
        if self.ran_out:
            yield "the prepared requests ran out, so the rate is too low; run it again"


def require_installed() -> None:
    if not shutil.which("wrk"):
        raise BenchmarkError("wrk is missing. Run `apt-get install wrk` or `brew install wrk`.")


@contextmanager
def prepared(requests: Iterable[bytes]) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="flowrank-requests-") as file:
        file.writelines(b"%d\n%b" % (len(request), request) for request in requests)
        # Written back later, these pages would compete with the commits being measured.
        file.flush()
        os.fsync(file.fileno())
        yield Path(file.name)


async def replay(address: Address, requests: Path, seconds: int, *, once: bool = False) -> Totals:
    process = await asyncio.create_subprocess_exec(
        *("wrk", "--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s"),
        *(f"--timeout={TIMEOUT_SECONDS}s", f"--script={SCRIPT}", f"http://{address}"),
        *("--", str(requests), "once" if once else "repeat"),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), seconds + TIMEOUT_SECONDS)
        return msgspec.json.decode(output.strip().rpartition(b"\n")[2], type=Totals)
    except TimeoutError:
        raise BenchmarkError("wrk did not finish in time.") from None
    except msgspec.DecodeError:
        raise BenchmarkError(f"wrk failed: {output.decode(errors='replace')}") from None
    finally:
        if process.returncode is None:
            process.kill()
