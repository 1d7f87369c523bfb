"""What an import would store and refuse, found without writing anything."""

import bisect
from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from boards import audit
from boards.rules.rulebook import CLOSED, Rulebook, SeasonInfo
from foundation.http.problems import Problem
from scoring.accepting.accept import Accepted, conflict, stored_events
from scoring.accepting.admission import Admitted
from scoring.accepting.submission import Submission
from scoring.event_log import statuses
from scoring.importing.backfill import Backfill
from scoring.importing.lateness import SeasonAdmission
from scoring.importing.row_counts import RowCounts
from scoring.importing.run import BATCH_SIZE, Observer, Summary, stored_as_rejected
from scoring.importing.submissions import ParsedRow

ROWS_SHOWN = 5


class _RulebookWithBackfill(Rulebook):
    """A rulebook in which the seasons that a backfill would open take its rows."""

    def __init__(self, rulebook: Rulebook) -> None:
        vars(self).update(vars(rulebook))
        self.opened: set[str] = set()

    def state(self, season: SeasonInfo, now: datetime) -> str:
        return CLOSED if season.slug in self.opened else super().state(season, now)


class DryRun:
    """Tries the modes of one file in turn, and remembers the event IDs of all of them."""

    def __init__(self, admission: SeasonAdmission, observer: Observer, now: datetime) -> None:
        self._admission = admission
        self._observer = observer
        self._now = now
        # The content hash of each row that would be stored, by the hash of its ID.
        self._meanings = RowCounts()
        self.first_rows: list[tuple[int, Admitted]] = []

    def run(self, rulebook: Rulebook, rows: Iterable[ParsedRow], row_count: int) -> Summary:
        summary, as_backfilled, done = Summary(), _RulebookWithBackfill(rulebook), 0
        backfill = Backfill(audit.COMMAND_LINE, rulebook, lambda: self._now)
        rows = iter(rows)
        while batch := list(islice(rows, BATCH_SIZE)):
            submissions = [row.outcome for row in batch if isinstance(row.outcome, Submission)]
            if self._admission.backfill:
                skipping = self._admission.skip_closed_seasons
                as_backfilled.opened.update(
                    backfill.to_open(submissions, skip_closed_seasons=skipping)
                )
            stored = stored_events(submissions)
            for line, _, outcome, _ in batch:
                if problem := self._judge(line, outcome, as_backfilled, stored, summary):
                    summary.refused += 1
                    self._observer.refused(line, problem)
            done += len(batch)
            self._observer.progressed("Trying the rows", done, row_count)
        summary.unfinished = sorted(as_backfilled.opened)
        return summary

    def close(self) -> None:
        self._meanings.close()

    def _judge(
        self,
        line: int,
        row: Submission | Problem,
        rulebook: Rulebook,
        stored: dict[str, tuple[int, Accepted]],
        summary: Summary,
    ) -> Problem | None:
        if isinstance(row, Problem):
            return row
        meaning, event = stored.get(row.id_hash) or (self._meanings.get(row.id_hash), None)
        if meaning and meaning != row.meaning_hash:
            return conflict(row)
        if event and event.status == statuses.REJECTED:
            return stored_as_rejected(event.reason)
        if meaning:
            summary.duplicates += 1
            return None
        try:
            admitted = self._admission.admit(row, rulebook, self._now)
        except Problem as problem:
            return problem
        self._meanings.set(row.id_hash, row.meaning_hash)
        summary.accepted += 1
        if len(self.first_rows) < ROWS_SHOWN or line < self.first_rows[-1][0]:
            bisect.insort(self.first_rows, (line, admitted), key=lambda each: each[0])
            del self.first_rows[ROWS_SHOWN:]
        return None
