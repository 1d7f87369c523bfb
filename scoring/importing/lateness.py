"""An imported row counts in all of its seasons, or it is not stored at all.

An event's seasons are fixed when it is stored. Had a row got into all-time alone, a later run with
--backfill would find it a duplicate, and its month would never have it.
"""

from dataclasses import dataclass
from datetime import datetime

from boards.rules.rulebook import Rulebook
from foundation.http.problems import Problem
from scoring.accepting.admission import Admitted, admit
from scoring.accepting.submission import Submission
from scoring.importing.options import Fixable


@dataclass(frozen=True)
class SeasonAdmission:
    backfill: bool = False
    skip_closed_seasons: bool = False

    def admit(self, submission: Submission, rulebook: Rulebook | None, now: datetime) -> Admitted:
        try:
            admitted = admit(submission, rulebook, now, self.backfill)
        except Problem as problem:
            if problem.code == "season_closed":
                raise self._too_late(f"{problem.detail} {self._advice}") from None
            raise
        if admitted.rulebook.has_tournaments and not self.skip_closed_seasons:
            admitted = admitted._replace(needs_every_season=True)
        rulebook, taking, closed = admitted.rulebook, admitted.seasons, admitted.missed
        if closed and not self.skip_closed_seasons:
            raise self._too_late(
                f"It is too late for scores in {' and '.join(each.slug for each in closed)} of "
                f"{rulebook}. {self._advice} With --skip-closed-seasons the row counts in "
                f"{' and '.join(each.slug for each in taking)} alone, for good.",
            )
        return admitted

    def _too_late(self, detail: str) -> Problem:
        return Fixable(detail, "season_closed", backfill=True)

    @property
    def _advice(self) -> str:
        if self.backfill:
            return "A season that has ended with scores is never reopened."
        return "Pass --backfill to fill past seasons."
