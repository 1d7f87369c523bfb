"""`flowrank rebuild` and `flowrank verify` on a full board, while it takes scores.

Each is timed from the start of the command's process.
"""

import time

from benchmarks.bench import Bench, settle
from benchmarks.flowrank import GAME
from benchmarks.report import Figure, Outcome
from benchmarks.scratch import MODE_ROW, SEASON, scratch_modes
from benchmarks.stream import Stream

SECONDS_TARGET = 8
# Less than the command would take if it held a million members at once.
PEAK_TARGET_MIB = 150
EVENTS_A_SECOND = 1_000

_EMPTY_STANDINGS = f"""
    DELETE FROM boards_standing
    WHERE season_id IN (SELECT id FROM boards_season WHERE mode_id = {MODE_ROW})
"""


async def run(bench: Bench, outcome: Outcome) -> None:
    flowrank = bench.flowrank
    async with scratch_modes(flowrank) as scratch:
        mode = await scratch.add_full_season("rebuild")
        board = f"{GAME}:{mode}:{SEASON}"

        async def timed(name: str, *arguments: str, at_most: float | None = None) -> None:
            started = time.perf_counter()
            peak_mib = await flowrank.stack.watched_command(*arguments, board)
            outcome.figures += [
                Figure(f"{name}, s", time.perf_counter() - started, decimals=2, at_most=at_most),
                Figure(f"{name}, peak MiB", peak_mib, at_most=PEAK_TARGET_MIB),
            ]

        stream = Stream(flowrank, [mode], EVENTS_A_SECOND, outcome, is_loaded=True)
        await stream.warm_up()
        await settle(flowrank, outcome)
        async with stream.flowing():
            await timed("rebuild", "rebuild", at_most=SECONDS_TARGET)
            await timed("verify", "verify")  # It fails the scenario if it finds drift.
            await timed("from events", "rebuild", "--from-events")
        stream.report()
        await settle(flowrank, outcome)
        await scratch.database.run(_EMPTY_STANDINGS, mode)
        await timed("from events, no standings", "rebuild", "--from-events")
        await scratch.wait_until_full(mode)
        await flowrank.stack.watched_command("verify", board)
    outcome.notes.append("no scores were sent while the emptied standings were rebuilt")
