"""What every scenario is given."""

from dataclasses import dataclass

from benchmarks import machine
from benchmarks.flowrank import FlowRank
from benchmarks.report import Outcome
from benchmarks.service import Service


@dataclass(frozen=True)
class Bench:
    flowrank: FlowRank
    peer: Service | None
    seconds: int
    ingest_seconds: int
    modes: int
    seed: int

    @property
    def services(self) -> list[Service]:
        return [self.flowrank, self.peer] if self.peer else [self.flowrank]


async def settle(service: Service, outcome: Outcome) -> None:
    """Keeps one measurement from paying for the leftovers of the one before."""
    await service.wait_until_ready()
    if busy_percent := await machine.wait_for_quiet():
        outcome.notes.append(f"the machine was {busy_percent:.0f}% busy before {service.name} ran")
