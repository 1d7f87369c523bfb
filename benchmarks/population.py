"""The players, their scores and their friends: one definition for every service.

A score is `place * STRIDE + gain`. The load's gain is 0 and an improvement's is the Unix time, so
an event beats what any earlier run left, and the first one lifts its player about 180 places. Any
answer can therefore be checked without knowing which events the board has seen.
"""

import random
import time
from array import array
from dataclasses import dataclass

from benchmarks.errors import BenchmarkError

STRIDE = 10_000_000
# A prime above MAX_PLAYERS, so that multiplying by it permutes the players of any board.
SHUFFLE = 2_654_435_761
MIN_PLAYERS = 2_000
MAX_PLAYERS = 10_000_000
# The lowest-numbered players get no background writes, so a probe sees only its own event.
PROBE_PLAYERS = 1_000
VIEWERS = 1_000
FRIENDS = 100
IMPROVING_SHARE = 0.5


def player_id(player: int) -> str:
    return f"p{player:07d}"


def player_name(player: int) -> str:
    return f"n{player:07d}"


def player_named(name: str) -> int:
    return int(name.removeprefix("n"))


@dataclass(frozen=True, slots=True)
class Event:
    player: int
    score: int


class Population:
    def __init__(self, size: int) -> None:
        if not MIN_PLAYERS <= size <= MAX_PLAYERS:
            raise BenchmarkError(f"--players must be from {MIN_PLAYERS:,} to {MAX_PLAYERS:,}.")
        self.size = size
        self.viewers = random.Random("viewers").sample(range(size), VIEWERS)

    def loaded_rank(self, player: int) -> int:
        return player * SHUFFLE % self.size + 1

    def loaded_score(self, player: int) -> int:
        return (self.size + 1 - self.loaded_rank(player)) * STRIDE

    def friends(self, viewer: int) -> list[int]:
        drawn = random.Random(viewer).sample(range(self.size), FRIENDS + 1)
        return [player for player in drawn if player != viewer][:FRIENDS]


class Traffic:
    """Events for existing players. Equal seeds give equal players and equal outcomes."""

    def __init__(self, population: Population, seed: int) -> None:
        self._population = population
        self._random = random.Random(seed)
        self._gains = array("q", [0]) * population.size
        self._probes = 0

    def event(self) -> Event:
        player = self._random.randrange(PROBE_PLAYERS, self._population.size)
        if self._random.random() < IMPROVING_SHARE:
            return self._improvement(player)
        return Event(player, self._population.loaded_score(player) - 1)

    def probe(self) -> Event:
        self._probes += 1
        return self._improvement(self._probes % PROBE_PLAYERS)

    def _improvement(self, player: int) -> Event:
        gain = self._gains[player] = max(int(time.time()), self._gains[player] + 1)
        return Event(player, self._population.loaded_score(player) + gain)
