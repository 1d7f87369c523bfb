"""What became of the events that were sent, and how long each took to show."""

import collections
import functools
from collections.abc import Callable, Coroutine, Iterable, Sequence
from datetime import datetime, timedelta
from time import perf_counter
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from django.db import transaction

from boards.names import EPOCH
from foundation.http.problems import Problem
from foundation.monitoring.instruments import Counter, Histogram
from foundation.stores.postgres import Statements, as_json

if TYPE_CHECKING:
    from scoring.accepting.admission import Admitted
    from scoring.accepting.shared_commit import Answers
    from scoring.accepting.submission import Submission
    from scoring.applying.mode_standings import Records

sql = Statements(__file__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Commit = Callable[[list["Submission"]], Coroutine[Any, Any, "Answers"]]

OBJECTIVE_SECONDS = 1.0
MICROSECOND = timedelta(microseconds=1)

FRESHNESS = Histogram(
    "flowrank_freshness_seconds",
    "For each event, the time from its acceptance until readers can see it.",
    bounds=(
        *(0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, OBJECTIVE_SECONDS),
        *(1.5, 2, 3, 5, 10, 20, 30, 60, 120, 300, 900, 3600, 21600),
    ),
    charted=True,
)
ACCEPT_SECONDS = Histogram(
    "flowrank_accept_seconds", "For each submit, the time until its events are committed."
)
EVENTS = Counter(
    "flowrank_events_total",
    "Events sent to the API, by what became of them.",
    ["outcome"],
    known=["accepted", "duplicate", "conflict", "too_late", "refused", "unrecorded"],
    charted=True,
)
LATE_EVENTS = Counter(
    "flowrank_late_events_total", "Accepted events that count in a season which had ended."
)
MISSED_SEASONS = Counter(
    "flowrank_missed_season_events_total",
    "Accepted events that came too late for one of their seasons, and count only in the others.",
)

_OUTCOME_BY_CODE = {"event_conflict": "conflict", "season_closed": "too_late"}


def counting_refusals(parse: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @functools.wraps(parse)
    def counted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return parse(*args, **kwargs)
        except Problem as problem:
            _count_problem(problem)
            raise

    return counted


def counting_answers(commit: Commit) -> Commit:
    accepted, duplicate = EVENTS.labels("accepted"), EVENTS.labels("duplicate")
    timing = ACCEPT_SECONDS.labels()

    @functools.wraps(commit)
    async def counted(submissions: list["Submission"]) -> "Answers":
        began = perf_counter()
        try:
            answers = await commit(submissions)
        except Exception:
            EVENTS.labels("unrecorded").inc(len(submissions))
            raise
        timing.observe(perf_counter() - began)
        for answer in answers:
            if isinstance(answer, Problem):
                _count_problem(answer)
            else:
                (duplicate if answer.duplicate else accepted).values[0] += 1
        return answers

    return counted


def _count_problem(problem: Problem) -> None:
    otherwise = "unrecorded" if problem.status in (429, 503) else "refused"
    EVENTS.labels(_OUTCOME_BY_CODE.get(problem.code, otherwise)).inc()


def count_late(stored: Iterable["Admitted"], now: datetime) -> None:
    for event in stored:
        if event.missed:
            MISSED_SEASONS.labels().inc()
        for season in event.seasons:
            if season.ends_at is not None and season.ends_at <= now:
                LATE_EVENTS.labels().inc()
                break


def time_until_seen(records: "Records", due_times: Sequence[datetime]) -> None:
    """For a batch's writer. The times travel on an outbox record, so they outlive this process.

    That is the last record of the largest board, which is the last to come back after a loss.
    """
    if not due_times:
        return
    accepted = [
        ((at - EPOCH) // MICROSECOND, count) for at, count in collections.Counter(due_times).items()
    ]
    if carriers := [board for board, own in records if own]:
        board = max(carriers, key=lambda board: board.player_count)
        carrier = {"board": board.id, "version": board.version}
        sql("carry", **carrier, accepted=as_json(accepted), count=len(due_times))
    else:  # No entry changed, so the boards reflect these events already.
        seen([(sql("clock")[0][0], accepted)])


def seen(projected: Sequence[tuple[int, Sequence[Sequence[int]] | None]]) -> None:
    """Takes the database's clock in microseconds, and the times that a record carried."""

    def observe() -> None:
        series = FRESHNESS.labels()
        for clock, accepted in projected:
            for at, count in accepted or ():
                series.observe(max(clock - at, 0) / 1e6, count)

    transaction.on_commit(observe)
