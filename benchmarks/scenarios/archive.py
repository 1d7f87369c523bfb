"""The second half of `finalize`: reads of the archived board, one at a time and all checked."""

import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from benchmarks.bench import Bench, settle
from benchmarks.client import Answer
from benchmarks.flowrank import FlowRank
from benchmarks.population import FRIENDS, player_id
from benchmarks.report import Figure, Outcome, percentile
from benchmarks.service import RADIUS

P99_TARGET_MS = 50
READS_OF_A_KIND = 500
PAGE = 100

# A path under the board, and the ranks that its answer must list.
Question = tuple[str, list[int]]


@dataclass(frozen=True)
class Reader:
    flowrank: FlowRank
    board: str
    chance: random.Random

    async def top(self, _: int) -> Question:
        return f"/top?limit={PAGE}", self._ranks(1, PAGE)

    async def from_rank(self, _: int) -> Question:
        first = self.chance.randint(1, self.flowrank.population.size)
        return f"/top?limit={PAGE}&fromRank={first}", self._ranks(first, first + PAGE - 1)

    async def cursor(self, viewer: int) -> Question:
        last = self.chance.randrange(1, self.flowrank.population.size)
        cursor = (await self.ask(viewer, f"/top?limit=1&fromRank={last}")).json()["nextCursor"]
        return f"/top?limit={PAGE}&cursor={cursor}", self._ranks(last + 1, last + PAGE)

    async def rank(self, _: int) -> Question:
        player, rank = self._anyone()
        return f"/players/{player}/rank", [rank]

    async def around(self, _: int) -> Question:
        player, rank = self._anyone()
        return f"/around/{player}?radius={RADIUS}", self._ranks(rank - RADIUS, rank + RADIUS)

    async def friends(self, viewer: int) -> Question:
        population = self.flowrank.population
        ranks = map(population.loaded_rank, [viewer, *population.friends(viewer)])
        return f"/friends?limit={FRIENDS + 1}", sorted(ranks)

    async def ask(self, viewer: int, path: str) -> Answer:
        return await self.flowrank.client.send(self.flowrank.read(viewer, path, self.board))

    def is_right(self, answer: Answer, ranks: list[int]) -> bool:
        population, body = self.flowrank.population, answer.json()
        entries = self.flowrank.entries(body)
        return (
            (body["seasonState"], body["playerCount"]) == ("archived", population.size)
            and [entry.rank for entry in entries] == ranks
            and all(entry.rank == population.loaded_rank(entry.player) for entry in entries)
            and all(entry.score == population.loaded_score(entry.player) for entry in entries)
        )

    def _anyone(self) -> tuple[str, int]:
        player = self.chance.randrange(self.flowrank.population.size)
        return player_id(player), self.flowrank.population.loaded_rank(player)

    def _ranks(self, first: int, last: int) -> list[int]:
        return list(range(max(1, first), min(self.flowrank.population.size, last) + 1))


async def measure(bench: Bench, board: str, outcome: Outcome) -> None:
    reader = Reader(bench.flowrank, board, random.Random(bench.seed))
    kinds: dict[str, Callable[[int], Awaitable[Question]]] = {
        "top": reader.top,
        "fromRank": reader.from_rank,
        "cursor": reader.cursor,
        "rank": reader.rank,
        "around": reader.around,
        "friends": reader.friends,
    }
    await bench.flowrank.store_friends(bench.flowrank.population.viewers)
    await settle(bench.flowrank, outcome)
    for kind, question in kinds.items():
        latencies_ms = []
        for viewer in bench.flowrank.population.viewers[:READS_OF_A_KIND]:
            path, ranks = await question(viewer)
            sent = time.perf_counter()
            answer = await reader.ask(viewer, path)
            latencies_ms.append((time.perf_counter() - sent) * 1000)
            if not reader.is_right(answer, ranks):
                outcome.faults.append(f"{path} of the archive gave the wrong entries: {answer}")
                break
        outcome.figures += [
            Figure(f"archived {kind} p50 ms", percentile(latencies_ms, 50)),
            Figure(f"archived {kind} p99 ms", percentile(latencies_ms, 99), at_most=P99_TARGET_MS),
        ]
