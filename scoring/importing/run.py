"""Importing one mode: its rows are accepted in batches, applied, and shown on the boards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, Protocol

from redis import RedisError

from boards import audit, locks, names
from boards.rules.rulebook import Rulebook
from foundation.http.problems import Problem
from scoring.accepting.accept import Accepted, accept_patiently
from scoring.accepting.submission import Submission
from scoring.event_log import statuses
from scoring.importing import visibility
from scoring.importing.backfill import Backfill
from scoring.importing.backlog import MAX_WAITING_BATCHES, Backlog
from scoring.importing.event_ids import NUMBERS_COPIES
from scoring.importing.lateness import SeasonAdmission
from scoring.importing.options import Finalizing
from scoring.importing.submissions import ParsedRow
from scoring.models import Outcome
from scoring.seasons import review

BATCH_SIZE = 2_000


class Observer(Protocol):
    def refused(self, line: int, problem: Problem) -> None: ...

    def progressed(self, step: str, done: int, total: int | None) -> None: ...


@dataclass
class Summary:
    accepted: int = 0
    duplicates: int = 0
    refused: int = 0
    # Rows that are stored, now or earlier, and are missing from a season that contains them.
    partly_counted: int = 0
    # Rows that are stored, now or earlier, and are on no board until someone decides.
    held: int = 0
    awaiting_verdict: int = 0
    finalized: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    obstacles: dict[str, list[str]] = field(default_factory=dict)  # By season.
    is_shown: bool = True


class ModeImport:
    def __init__(
        self,
        actor: audit.Actor,
        rulebook: Rulebook,
        admission: SeasonAdmission,
        observer: Observer,
        clock: Callable[[], datetime],
    ) -> None:
        self._actor = actor
        self._rulebook = rulebook
        self._admission = admission
        self._observer = observer
        self._clock = clock
        self._backlog = Backlog(rulebook.mode_id)
        self._backfill = Backfill(actor, rulebook, clock)
        self._summary = Summary()
        # Events that may yet be held or rejected when they are applied: their row IDs and lines.
        self._lines: list[dict[int, int]] = []

    def expect_missing_rows(self, problem: Problem) -> None:
        """Call it if a refused row's mode is not known, since the row may belong to this mode."""
        self._backfill.note_refusal(None, problem)

    def run(
        self, rows: Iterable[ParsedRow], row_count: int, name: str, finalizing: Finalizing
    ) -> Summary:
        if not self._admission.backfill:
            return self._run(rows, row_count, name, finalizing)
        with locks.try_job(locks.Job.BACKFILL, self._rulebook.mode_id) as locked:
            if not locked:  # The other run could finalize a season that this one has rows for.
                raise Problem("state_conflict", f"Another backfill of {self._rulebook} is running.")
            return self._run(rows, row_count, name, finalizing)

    def _run(
        self, rows: Iterable[ParsedRow], row_count: int, name: str, finalizing: Finalizing
    ) -> Summary:
        marks: dict[str, Any] = {NUMBERS_COPIES: True}
        # This is recorded first, so that a run which is killed is in the audit trail too.
        audit.record(
            self._actor,
            self._rulebook.game_id,
            "scores.import",
            self._rulebook.mode,
            file=name,
            rows=row_count,
            backfill=self._admission.backfill,
            **marks,
        )
        rows, done = iter(rows), 0
        while batch := list(islice(rows, BATCH_SIZE)):
            self._store(batch)
            done += len(batch)
            self._observer.progressed("Importing", done, row_count)
        self._observer.progressed("Updating boards", 0, None)
        self._backlog.apply_all()
        self._report_outcomes(leave=0)
        self._finalize(finalizing)
        try:
            self._backlog.show_all()
        except RedisError:
            self._summary.is_shown = False
        return self._summary

    def _store(self, batch: list[ParsedRow]) -> None:
        if self._admission.backfill:
            batch = _by_time(batch)
        submissions = [row.outcome for row in batch if isinstance(row.outcome, Submission)]
        if self._admission.backfill:
            skipping = self._admission.skip_closed_seasons
            self._backfill.prepare(submissions, skip_closed_seasons=skipping)
        self._backlog.make_room()
        self._report_outcomes(leave=MAX_WAITING_BATCHES - 1)
        origins = (row.origin for row in batch if row.origin)
        visibility.carry_over(self._rulebook.game_id, origins, self._clock())
        answers = iter(accept_patiently(submissions, self._clock, self._admission.admit))
        new_lines: dict[int, int] = {}
        refusals = []
        for line, achieved_at, outcome, _ in batch:
            answer = outcome if isinstance(outcome, Problem) else next(answers)
            if isinstance(answer, Problem):
                refusals.append((line, answer))
                if self._admission.backfill:
                    self._backfill.note_refusal(achieved_at, answer)
                continue
            if answer.status == statuses.REJECTED:
                refusals.append((line, stored_as_rejected(answer.reason)))
                continue
            if answer.duplicate:
                self._summary.duplicates += 1
                self._count_undecided(answer.status, answer.reason)
            else:
                self._summary.accepted += 1
                new_lines[answer.row_id] = line
            self._summary.partly_counted += self._misses_a_season(answer, achieved_at)
        if new_lines:
            self._backlog.add(max(new_lines))
            self._lines.append(new_lines)
        for line, problem in sorted(refusals, key=lambda refusal: refusal[0]):
            self._refuse(line, problem)

    def _misses_a_season(self, answer: Accepted, achieved_at: datetime | None) -> bool:
        count = len(answer.season_ids)
        if achieved_at is None or count == len(self._rulebook.rules.schedules):
            return False
        return count < len(self._rulebook.seasons_at(achieved_at))

    def _refuse(self, line: int, problem: Problem) -> None:
        self._summary.refused += 1
        self._observer.refused(line, problem)

    def _count_undecided(self, status: str, reason: str | None) -> None:
        self._summary.held += status == statuses.UNDER_REVIEW
        self._summary.awaiting_verdict += (status, reason) == statuses.AWAITING_VERDICT

    def _report_outcomes(self, *, leave: int) -> None:
        """Only applying an event shows that it fails a check, or would overflow a total."""
        while len(self._lines) > leave:
            lines = self._lines.pop(0)
            outcomes = Outcome.objects.filter(event__gte=min(lines), event__lte=max(lines))
            found = outcomes.order_by("event_id").values_list("event_id", "status", "reason")
            for row_id, status, reason in found:
                if row_id not in lines:
                    continue
                if status == statuses.REJECTED:
                    self._summary.accepted -= 1
                    self._refuse(lines[row_id], stored_as_rejected(reason))
                else:
                    self._count_undecided(status, reason)

    def _finalize(self, finalizing: Finalizing) -> None:
        seasons = self._backfill.unfinished()
        for done, season in enumerate(seasons):
            self._observer.progressed("Finalizing seasons", done, len(seasons))
            # A final season could no longer take a refused row once that has been corrected.
            is_complete = finalizing == "auto" and not self._backfill.may_lack_rows(season)
            if not (is_complete or finalizing == "always"):
                self._summary.unfinished.append(season.slug)
            elif self._backfill.finish(season):
                self._summary.finalized.append(season.slug)
            elif obstacles := review.obstacles(season):
                self._summary.obstacles[season.slug] = obstacles
            else:
                self._summary.unfinished.append(season.slug)


def stored_as_rejected(reason: str | None) -> Problem:
    detail = f"The event is stored as rejected: {reason or 'no reason was given'}."
    return Problem("state_conflict", detail)


def _by_time(batch: list[ParsedRow]) -> list[ParsedRow]:
    """Finding a season is many times faster when the row before was in it too."""
    first_times: dict[str, datetime] = {}

    def time_of(row: ParsedRow) -> datetime:
        if isinstance(row.outcome, Problem) or row.achieved_at is None:
            return names.EPOCH
        # Rows that share an event ID keep their order, since the first of them wins.
        return first_times.setdefault(row.outcome.id_hash, row.achieved_at)

    return sorted(batch, key=time_of)
