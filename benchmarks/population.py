"""The players, their scores and their friends: one definition for every service.

A score is `place * STRIDE + gain`. The load's gain is 0 and an improvement's is the Unix time, so
an event beats what any earlier run left, and the first one lifts its player about 180 places. Any
answer can therefore be checked without knowing which events the board has seen.
"""

import hashlib
import random
import time
import uuid
from array import array
from dataclasses import dataclass

from benchmarks.errors import BenchmarkError

STRIDE = 10_000_000
# A prime above MAX_PLAYERS, so that multiplying by it permutes the players of any board.
SHUFFLE = 2_654_435_761
MIN_PLAYERS = 2_000
MAX_PLAYERS = 100_000_000
# IDs and names stay 8 bytes: after this many, their first letter moves on.
PLAYERS_A_LETTER = 10_000_000
# The lowest-numbered players get no background writes, so a probe sees only its own event.
PROBE_PLAYERS = 1_000
VIEWERS = 1_000
# So many take turns that no web process still has a viewer's last friends board.
FIRST_TIME_VIEWERS = 8_000
FRIENDS = 100
IMPROVING_SHARE = 0.5
GAIN_SLOTS = 1_000_000


def player_id(player: int) -> str:
    return _spelled("p", player)


def player_uuid(player: int) -> str:
    return str(uuid.UUID(bytes=hashlib.md5(b"%d" % player, usedforsecurity=False).digest()))


def player_name(player: int) -> str:
    return _spelled("n", player)


def player_named(name: str) -> int:
    return (ord(name[0]) - ord("n")) * PLAYERS_A_LETTER + int(name[1:])


def _spelled(first_letter: str, player: int) -> str:
    letter, digits = divmod(player, PLAYERS_A_LETTER)
    return f"{chr(ord(first_letter) + letter)}{digits:07d}"


@dataclass(frozen=True, slots=True)
class Event:
    player: int
    score: int


class Population:
    def __init__(self, size: int, active: int | None = None, *, has_uuids: bool = False) -> None:
        if not MIN_PLAYERS <= size <= MAX_PLAYERS:
            raise BenchmarkError(f"--players must be from {MIN_PLAYERS:,} to {MAX_PLAYERS:,}.")
        self.size = size
        # Only the first so many players get events after the load.
        self.active = size if active is None else active
        if not MIN_PLAYERS <= self.active <= size:
            raise BenchmarkError(f"--active must be from {MIN_PLAYERS:,} to {size:,}.")
        self.has_uuids = has_uuids
        # What a time allowed for a million players is multiplied by.
        self.millions = max(1, size / 1_000_000)
        self.viewers = random.Random("viewers").sample(range(size), VIEWERS)

    def id_of(self, player: int) -> str:
        if self.has_uuids:
            return player_uuid(player)
        return player_id(player)

    def loaded_rank(self, player: int) -> int:
        return player * SHUFFLE % self.size + 1

    def loaded_score(self, player: int) -> int:
        return (self.size + 1 - self.loaded_rank(player)) * STRIDE

    def first_time_viewers(self) -> list[int]:
        return random.Random("first").sample(range(self.size), min(FIRST_TIME_VIEWERS, self.size))

    def friends(self, viewer: int) -> list[int]:
        drawn = random.Random(viewer).sample(range(self.size), FRIENDS + 1)
        return [player for player in drawn if player != viewer][:FRIENDS]


class Traffic:
    """Events for existing players. Equal seeds give equal players and equal outcomes."""

    def __init__(self, population: Population, seed: int) -> None:
        self._population = population
        self._random = random.Random(seed)
        # Players may share a slot, since a gain need only rise.
        self._gains = array("q", [0]) * min(population.size, GAIN_SLOTS)
        self._probes = 0

    def event(self) -> Event:
        player = self._random.randrange(PROBE_PLAYERS, self._population.active)
        if self._random.random() < IMPROVING_SHARE:
            return self._improvement(player)
        return Event(player, self._population.loaded_score(player) - 1)

    def probe(self) -> Event:
        self._probes += 1
        return self._improvement(self._probes % PROBE_PLAYERS)

    def _improvement(self, player: int) -> Event:
        slot = player % GAIN_SLOTS
        gain = self._gains[slot] = max(int(time.time()), self._gains[slot] + 1)
        return Event(player, self._population.loaded_score(player) + gain)
