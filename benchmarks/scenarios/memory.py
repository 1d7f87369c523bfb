"""Redis bytes an entry, counting all that Redis holds so that no key can be overlooked."""

from benchmarks.bench import Bench, settle
from benchmarks.report import Figure, Outcome

BYTES_TARGET = 180


async def run(bench: Bench, outcome: Outcome) -> None:
    await settle(bench.flowrank, outcome)
    info = bench.flowrank.stack.redis_info()
    not_data = int(info["used_memory_startup"]) + int(info["mem_clients_normal"])
    per_entry = (int(info["used_memory"]) - not_data) / bench.flowrank.population.size
    outcome.figures.append(Figure("Redis bytes an entry", per_entry, at_most=BYTES_TARGET))
