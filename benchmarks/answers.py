"""Whether a read's answer is right, judged from the population alone."""

import time
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.client import Answer
from benchmarks.population import STRIDE, Population
from benchmarks.service import RADIUS, Entry, Service


@dataclass(frozen=True, slots=True)
class Read:
    """A request, and what its answer must hold: the top, these players, or one's neighbours."""

    request: bytes
    top: int | None = None
    players: frozenset[int] | None = None
    around: int | None = None


def fault(service: Service, read: Read, answer: Answer) -> str | None:
    if not answer.ok:
        return str(answer)
    try:
        entries = service.entries(answer.json())
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        return f"malformed answer ({error!r}) in {answer}"
    for entry in entries:
        if not _is_possible(entry, service.population):
            return f"impossible rank or score: {entry}"
    if any(a.rank >= b.rank or a.score < b.score for a, b in pairwise(entries)):
        return f"entries out of order in {answer}"
    if not _is_complete(read, entries, service.population):
        return f"not the entries asked for in {answer}"
    return None


def _is_possible(entry: Entry, population: Population) -> bool:
    # An improvement's gain is the Unix time, which bounds how far it moves any player.
    reach = int(time.time()) // STRIDE + 1
    gain = entry.score - population.loaded_score(entry.player)
    moved = abs(entry.rank - population.loaded_rank(entry.player))
    return 0 <= gain <= reach * STRIDE and moved <= reach


def _is_complete(read: Read, entries: list[Entry], population: Population) -> bool:
    ranks = {entry.player: entry.rank for entry in entries}
    if read.top is not None:
        return list(ranks.values()) == list(range(1, read.top + 1))
    if read.around is None:
        return ranks.keys() == read.players
    if (centre := ranks.get(read.around)) is None:
        return False
    # At either end of the board, FlowRank clips the window and Nakama shifts it.
    window = range(max(1, centre - RADIUS), min(population.size, centre + RADIUS) + 1)
    return set(window) <= set(ranks.values()) and len(entries) <= 2 * RADIUS + 1
