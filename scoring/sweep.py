"""The periodic look at all owed work. It is what lets a read say how fresh it is."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from boards.models import FormerCountry
from boards.ranking import freshness
from boards.ranking.freshness import Freshness
from boards.rules import interruptions
from foundation.regions import fence
from foundation.stores import redis
from foundation.stores.postgres import Statements
from scoring.indexing import health

sql = Statements(__file__)

# A record this old was not projected by the worker that wrote it.
ABANDONED_AFTER = timedelta(seconds=1)
DRIFT_KEPT = timedelta(days=30)


class Owed(NamedTuple):
    draining: bool
    board_ids: list[int]
    # Redis or PostgreSQL has been restarted or emptied, so every index is in doubt.
    patrolling: bool
    opening: bool
    stepping: bool
    reviewing: bool
    finalizing: bool
    purging: bool
    sending: bool
    unbanning: bool
    rolling_over: bool


def sweep(now: datetime) -> Owed:
    """Publish the time that `asOf` may claim, and say what is waiting for a wake-up."""
    (_, swept_at, _, database_run, *_), *rows = sql("waiting")
    found = Freshness(swept_at, database_run.encode(), {}, {}, {})
    abandoned = []
    for kind, due_at, owner, season, scope, board_id, version_at in rows:
        if kind == "game":
            found.games[owner] = due_at
        elif kind == "mode":
            found.modes[owner] = due_at
        else:
            found.boards[owner, season, scope] = due_at
            if swept_at - version_at > ABANDONED_AFTER:
                abandoned.append(board_id)
    publish = (b"SET", freshness.KEY, freshness.encode(found))
    if settings.REGION:  # Other regions learn it from each stream that they read.
        fence.confirm_sweep(swept_at, publish[2])
        redis.index.send([publish])
    (last,) = health.ask([(*publish, b"GET")], redis.common)
    if last is None:  # The key may have been of another type, which a plain SET replaces.
        redis.common.send([publish])
    disturbed = last is None or freshness.decode(last).database_run != found.database_run
    return Owed(bool(found.games or found.modes), abandoned, disturbed, *sql("due", now=now)[0])


def tidy() -> None:
    """Drop the rows that only served work which is long done."""
    sql("drop_projected_records")
    sql("drop_previous_scores")
    interruptions.tidy()
    sql("drop_old_upkeep", kept=DRIFT_KEPT)
    sql("drop_former_countries", kept=FormerCountry.KEPT)
    sql("drop_erased_entrants")
