"""One run of the command: a file's modes, one after another, imported or only tried."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from boards import audit
from boards.rules.games import find_game
from foundation.http.problems import Problem, printable
from scoring.importing.dry_run import DryRun
from scoring.importing.lateness import SeasonAdmission
from scoring.importing.modes import Modes
from scoring.importing.options import Options
from scoring.importing.reading.score_file import NO_MODE, ScoreFile
from scoring.importing.repeats import Repeats
from scoring.importing.run import ModeImport, Observer, Summary
from scoring.importing.submissions import ParsedRows

CHECKING = "Checking the file"


class ModeResult(NamedTuple):
    mode: str
    summary: Summary
    notices: list[str]


class FileImport:
    def __init__(
        self, descriptor: int, options: Options, observer: Observer, clock: Callable[[], datetime]
    ) -> None:
        """Raises if anything stops the whole file. Nothing has been stored by then."""
        self._observer = observer
        self._clock = clock
        self._name = printable(Path(options.file).name)
        self._admission = SeasonAdmission(options.backfill, options.skip_closed_seasons)
        self.modes = Modes(find_game(options.game), options.mode)
        with ExitStack() as stack:
            self.file = file = ScoreFile(
                descriptor,
                self.modes,
                options,
                lambda done: observer.progressed(CHECKING, done, None),
            )
            stack.enter_context(closing(file))
            self.dry_run = stack.enter_context(closing(DryRun(self._admission, observer, clock())))
            self._repeats = {
                mode: stack.enter_context(
                    closing(Repeats(file, self.modes.rulebook(mode), self._name))
                )
                for mode in self._filled_modes()
                if self.modes[mode].rules.policy_class.counts_repeats
            }
            self.close = stack.pop_all().close

    def run(self, actor: audit.Actor) -> Iterator[ModeResult]:
        options = self.file.options
        unreadable = self._refuse_rows_without_mode()
        if not options.dry_run:
            self.modes.create_planned(actor, self._clock())
        for mode in self._filled_modes():
            rulebook = self.modes.rulebook(mode)
            parsed = ParsedRows(self.file, rulebook)
            repeats = self._repeats.get(mode)
            rows = repeats.with_repeats_refused(parsed) if repeats else parsed
            if options.dry_run:
                summary = self.dry_run.run(rulebook, rows, parsed.row_count)
            else:
                one = ModeImport(actor, rulebook, self._admission, self._observer, self._clock)
                if unreadable:
                    one.expect_missing_rows(unreadable)
                summary = one.run(rows, parsed.row_count, self._name, options.finalize)
            notices = [*parsed.notices(), *(repeats.notices() if repeats else ())]
            yield ModeResult(str(rulebook), summary, notices)

    def _filled_modes(self) -> list[str]:
        return [mode for mode in self.file.row_counts if mode != NO_MODE]

    def _refuse_rows_without_mode(self) -> Problem | None:
        """If a refused row might belong to a mode that is being filled, gives its problem."""
        unreadable = None
        for line, problem in self.file.rows(NO_MODE) if self.file.row_counts[NO_MODE] else ():
            if isinstance(problem, Problem):
                self._observer.refused(line, problem)
                unreadable = unreadable if problem.code == "unknown_mode" else problem
        return unreadable
