"""What a leaderboard must do to be compared: each job as that service's natural request."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from benchmarks.client import Client
from benchmarks.population import Event, Population, Traffic

RADIUS = 5


@dataclass(frozen=True, slots=True)
class Entry:
    player: int
    rank: int
    score: int


class Service(ABC):
    name: str

    def __init__(self, client: Client, population: Population, seed: int) -> None:
        self.client = client
        self.population = population
        self.traffic = Traffic(population, seed)

    @abstractmethod
    def top(self, viewer: int, limit: int) -> bytes: ...

    @abstractmethod
    def rank(self, viewer: int, player: int) -> bytes: ...

    @abstractmethod
    def around(self, viewer: int, player: int) -> bytes: ...

    @abstractmethod
    def friends(self, viewer: int) -> bytes: ...

    @abstractmethod
    def submit(self, event: Event) -> bytes: ...

    @abstractmethod
    def entries(self, body: Any) -> list[Entry]:
        """The entries of any read's answer, with their ranks on the whole board."""

    @abstractmethod
    async def store_friends(self, viewers: list[int]) -> None:
        """Does whatever `friends` needs beforehand for these viewers."""

    @abstractmethod
    async def wait_until_ready(self) -> None:
        """Returns once the board is fresh and holds the whole population."""

    @abstractmethod
    async def drain(self) -> None:
        """Returns once every acknowledged event shows on the board."""

    async def entry(self, player: int) -> Entry | None:
        answer = await self.client.send(self.rank(self.population.viewers[0], player))
        return next(iter(self.entries(answer.json())), None)

    async def shows(self, event: Event) -> bool:
        entry = await self.entry(event.player)
        return entry is not None and entry.score >= event.score
