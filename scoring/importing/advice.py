"""Finds the options with which a file goes in, by trying it without storing anything."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from boards import audit
from boards.models import AuditEntry
from foundation.http.problems import Problem, printable
from scoring.importing.job import FileImport
from scoring.importing.options import Fix, Fixable, Options
from scoring.importing.reading.guessing import simplified
from scoring.importing.reading.score_file import ScoreFile
from scoring.importing.refusals import Refusals

MAX_TRIES = 12

Progressed = Callable[[str, int, int | None], None]


@dataclass
class Advice:
    options: Options
    causes: list[str] = field(default_factory=list)  # Why each option was added.
    obstacle: Problem | None = None  # What stops the file even so.
    taken: int = 0
    refused: int = 0

    def take(self, cause: str, fix: Fix) -> bool:
        """Says whether that changed anything."""
        before, self.options = self.options, self.options.fixed(fix)
        if self.options != before:
            self.causes.append(cause)
        return self.options != before


class _SilentObserver:
    def __init__(self, progressed: Progressed) -> None:
        self.refusals = Refusals(lambda text: None)
        self._progressed = progressed

    def refused(self, line: int, problem: Problem) -> None:
        self.refusals.add(line, problem)

    def progressed(self, step: str, done: int, total: int | None) -> None:
        self._progressed("Looking for options that work", done, total)


def advise(
    descriptor: int, options: Options, progressed: Progressed, clock: Callable[[], datetime]
) -> Advice:
    advice = Advice(options)
    for _ in range(MAX_TRIES):
        quiet = _SilentObserver(progressed)
        try:
            job = FileImport(descriptor, replace(advice.options, dry_run=True), quiet, clock)
        except Problem as problem:
            if isinstance(problem, Fixable) and advice.take(problem.detail, problem.fix):
                continue
            advice.obstacle = problem
            break
        with closing(job):
            summaries = [result.summary for result in job.run(audit.COMMAND_LINE)]
        advice.taken = sum(each.accepted + each.duplicates for each in summaries)
        advice.refused = quiet.refusals.count
        fixes = fixes_for(quiet.refusals, job.file, advice.taken)
        if not [fix for cause, fix in fixes if advice.take(cause[0].upper() + cause[1:], fix)]:
            break
    if advice.options.achieved_at != options.achieved_at and _was_imported(descriptor, options):
        advice.obstacle = Problem(
            "state_conflict",
            "This file has been imported since it last changed. Give the same --achieved-at as "
            "then: with another time, its undated rows would be new results.",
        )
    return advice


def _was_imported(descriptor: int, options: Options) -> bool:
    return AuditEntry.objects.filter(
        game__slug=options.game,
        action="scores.import",
        details__file=printable(Path(options.file).name),
        at__gte=datetime.fromtimestamp(os.fstat(descriptor).st_mtime, UTC),
        **({"target": options.mode} if options.mode else {}),
    ).exists()


def fixes_for(refusals: Refusals, file: ScoreFile, taken: int) -> list[tuple[str, Fix]]:
    """Options that would overcome refusals, each after the first refusal that it overcomes."""
    fixes = list(refusals.fixes.values())
    at_fault = refusals.first_by_field()
    for name in ("gameId", "modeId", "seasonId", "scopeId", "teamId"):
        if name not in at_fault or (heading := file.heading_of(name)) is None:
            continue
        if name == "modeId" and file.modes.game.modes.count() > 1 and (taken or heading == name):
            fixes.append((at_fault[name], {"mode": None}))
        elif simplified(heading) != simplified(name) and not taken and file.options.mode:
            # A column such as `game` or `season` often means something else than it does here.
            fixes.append((at_fault[name], {"ignore_column": [heading]}))
    return fixes
