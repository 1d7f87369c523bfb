"""The scenarios, in the order they run. To add one, write `run(bench, outcome)` and list it."""

from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.bench import Bench
from benchmarks.report import Outcome
from benchmarks.scenarios import (
    bulk,
    checks,
    console,
    decision,
    disk,
    files,
    finalize,
    history,
    idle,
    ingest,
    kafka,
    leagues,
    live,
    main_board,
    many_boards,
    memory,
    more_reads,
    one_player,
    outage,
    overload,
    privacy,
    reads,
    rebuild,
    recovery,
    rollover,
    shards,
    stalled,
    submit,
    survey,
    sustained,
    teams,
    ties,
    workers,
)

Scenario = Callable[[Bench, Outcome], Awaitable[None]]

SCENARIOS: dict[str, Scenario] = {
    "memory": memory.run,
    "disk": disk.run,
    "top10": partial(reads.run, partial(reads.top, 10)),
    "top100": partial(reads.run, partial(reads.top, 100)),
    "rank": partial(reads.run, reads.rank),
    "rank-paced": sustained.run_ranks,
    "around": partial(reads.run, reads.around),
    "friends": reads.run_friends,
    "friends-moving": reads.run_moving_friends,
    "friends-first": partial(reads.run_moving_friends, is_first=True),
    "more-reads": more_reads.run,
    "idle": idle.run,
    "submit": submit.run,
    "ingest": ingest.run_paced,
    "ingest-max": ingest.run_unpaced,
    "kafka": kafka.run,
    "live-top": partial(live.run_top, "websocket"),
    "live-top-sse": partial(live.run_top, "sse"),
    "live-around": live.run_around,
    "finalize": finalize.run,
    "rollover": rollover.run,
    "rebuild": rebuild.run,
    "shards": shards.run,
    "import": files.run_import,
    "export": files.run_export,
    "decision": decision.run,
    "bulk": bulk.run,
    "teams": teams.run,
    "checks": checks.run,
    "recovery": recovery.run,
    "console": console.run,
    "history": history.run,
    "overload": overload.run,
    "stalled": stalled.run,
}

# These run only when named: they are long, or they use up the main board.
ON_REQUEST: dict[str, Scenario] = {
    "ties": ties.run,
    "survey": survey.run,
    "sustained": sustained.run,
    "leagues": leagues.run,
    "many-boards": many_boards.run,
    "player-modes": one_player.run_modes,
    "player-events": one_player.run_events,
    "player-bulk": one_player.run_bulk,
    "player-export": privacy.run_export,
    "erasure-text": privacy.run_erasure,
    "workers": workers.run,
    "outage": outage.run,
    "rebuild-main": main_board.run_rebuild,
    "finalize-main": main_board.run_finalize,
}
EVERY_SCENARIO = SCENARIOS | ON_REQUEST
# The rest spell player IDs themselves.
TAKING_UUIDS = (
    "memory",
    "disk",
    "top10",
    "top100",
    "rank",
    "rank-paced",
    "around",
    "sustained",
    "outage",
    "rebuild-main",
)
