"""Whether rows without IDs repeat results that a mode has counted already, and would add again.

Such a row is known only by its values. One that is identical to an earlier row would be dropped,
and one that was edited would be counted beside it. Either may be wrong, so the user is asked.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.db import transaction

from boards import names
from boards.models import Season
from boards.rules.rulebook import Rulebook, SeasonInfo
from foundation.http.problems import Problem
from foundation.stores.postgres import Statements, as_json
from scoring.accepting.accept import stored_events
from scoring.accepting.submission import Submission
from scoring.importing import event_ids
from scoring.importing.reading.score_file import ScoreFile
from scoring.importing.row_counts import RowCounts, temporary_database
from scoring.importing.submissions import ParsedRow, ParsedRows

sql = Statements(__file__)

BATCH_SIZE = 2_000
_MAX_MOVE_SECONDS = 1  # An event may have been dated later than its row, to keep a file's order.

# The IDs of the file's rows that are stored, its other rows, and the events that those may repeat.
_TABLES = """
    CREATE TABLE known (event PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE new (line, player, at);
    CREATE TABLE stored (player, at, event);
"""
_CHANGED = """
    SELECT line FROM new WHERE EXISTS (
        SELECT 1 FROM stored WHERE player = new.player AND at >= new.at AND at < new.at + ?
    ) ORDER BY line
"""

_Stored = tuple[str, datetime, str]  # An event's player, time and ID.


class _Row(NamedTuple):
    line: int
    at: datetime
    sent: Submission


class Ambiguous(Problem):
    """Only the user knows the answer, so neither of the two is suggested over the other."""

    def __init__(self, cause: str) -> None:
        super().__init__("state_conflict", cause)


@dataclass
class _RepeatCounts:
    known_count: int = 0
    new_count: int = 0
    # These two are line numbers.
    first_known: int = 0
    first_changed: int = 0


class Repeats:
    """Looks through a mode's rows before any is stored. Raises `Ambiguous`."""

    def __init__(self, file: ScoreFile, rulebook: Rulebook, name: str) -> None:
        self._file, self._rulebook = file, rulebook
        self._prefix = event_ids.prefix_of(file.options.source)
        self._compares_totals = file.holds_standings and file.options.source is None
        self._changed = RowCounts()  # The lines that would add to a result that is stored.
        self._found = found = _RepeatCounts()
        scored = Season.objects.filter(mode_id=rulebook.mode_id, has_scores=True)
        if not (rulebook.policy.counts_repeats and file.has_unnamed_rows and scored.exists()):
            return
        self._look()
        if file.options.skip_repeats:
            return
        if found.first_changed:
            raise Ambiguous(f"Line {found.first_changed}: {self._change}")
        if found.known_count and found.new_count and not self._continues_last_run(name):
            raise Ambiguous(
                f"Line {found.first_known}: The row has no eventId, and is identical to one that "
                f"{rulebook} has from an earlier import. So are {found.known_count} of the rows in "
                f"all, and {found.new_count} are new. The mode is {rulebook.rules.policy}, and "
                "cannot tell whether those are the same results."
            )

    def notices(self) -> Iterator[str]:
        if self._found.known_count and not self._file.options.skip_repeats:
            advice = "" if self._found.new_count else " If they are other results, pass --source."
            yield (
                f"{self._found.known_count} of the rows have no eventId and are identical to rows "
                f"imported before, so they are not counted again.{advice}"
            )

    def with_repeats_refused(self, rows: ParsedRows) -> Iterator[ParsedRow]:
        """The rows, with a refusal in place of each that would add to a stored result."""
        if not self._found.first_changed:
            return iter(rows)
        refusal = Problem("event_conflict", f"{self._change} It is left out.")
        return (
            row._replace(outcome=refusal) if self._changed.get(f"{int(row.line)}") else row
            for row in rows
        )

    def close(self) -> None:
        self._changed.close()

    @property
    def _change(self) -> str:
        if self._compares_totals:
            return (
                f"The row is a player's total, and they have one in {self._rulebook} already. The "
                f"mode is {self._rulebook.rules.policy}, so the two would be added up."
            )
        return (
            "The row has no eventId, and an earlier import gave this player another result at "
            f"that time. {self._rulebook} is {self._rulebook.rules.policy}, so if the row was "
            "edited it would count twice."
        )

    def _look(self) -> None:
        with closing(temporary_database()) as database:
            database.executescript(_TABLES)
            self._sort_rows_out(database)
            if self._found.new_count and not self._compares_totals:
                self._note_imported_events(database)
            database.execute("DELETE FROM stored WHERE event IN known")
            database.execute("CREATE INDEX by_player ON stored (player, at)")
            for (line,) in database.execute(_CHANGED, [_MAX_MOVE_SECONDS]):
                self._found.first_changed = self._found.first_changed or line
                self._changed.set(f"{line}", 1)

    def _sort_rows_out(self, database: sqlite3.Connection) -> None:
        found = self._found
        rows = (
            _Row(line, at, outcome)
            for line, at, outcome, _ in ParsedRows(self._file, self._rulebook)
            if at and isinstance(outcome, Submission) and outcome.event_id.startswith(self._prefix)
        )
        while batch := list(islice(rows, BATCH_SIZE)):
            stored = stored_events([row.sent for row in batch])
            known = [row for row in batch if row.sent.id_hash in stored]
            new = [row for row in batch if row.sent.id_hash not in stored]
            found.first_known = found.first_known or (known[0].line if known else 0)
            found.known_count += len(known)
            found.new_count += len(new)
            database.executemany(
                "REPLACE INTO known VALUES (?)", ([row.sent.event_id] for row in known)
            )
            database.executemany(
                "INSERT INTO new VALUES (?, ?, ?)",
                ((int(row.line), row.sent.player_id, row.at.timestamp()) for row in new),
            )
            if self._compares_totals:
                _note_stored(database, self._totals(new))

    def _note_imported_events(self, database: sqlite3.Connection) -> None:
        first, last = database.execute("SELECT min(at), max(at) FROM new").fetchone()
        events = sql.streamed(
            "imported_events",
            mode=self._rulebook.mode_id,
            prefix=self._prefix,
            first=datetime.fromtimestamp(first, UTC),
            last=datetime.fromtimestamp(last + _MAX_MOVE_SECONDS, UTC),
            skew=names.MAX_CLOCK_SKEW,
        )
        with transaction.atomic(), events as rows:
            _note_stored(database, rows)

    def _totals(self, rows: list[_Row]) -> list[_Stored]:
        rulebook = self._rulebook
        sent = [
            {"player": row.sent.player_id, "at": row.at, "season": min(seasons, key=_length).slug}
            for row in rows
            # The shortest, since a file of totals may have a row for each of a player's seasons.
            if (seasons := rulebook.seasons_at(row.at))
        ]
        return sql(
            "standings_in_season", rows=as_json(sent), game=rulebook.game_id, mode=rulebook.mode_id
        )

    def _continues_last_run(self, name: str) -> bool:
        """Whether this is the file that was imported last, with every row that it stored."""
        rulebook = self._rulebook
        runs = sql(
            "last_storing_run",
            mode=rulebook.mode_id,
            game=rulebook.game_id,
            slug=rulebook.mode,
            prefix=event_ids.PREFIX,
        )
        return any(file == name and stored <= self._found.known_count for file, stored in runs)


def _note_stored(database: sqlite3.Connection, events: Iterable[_Stored]) -> None:
    rows = ((player, at.timestamp(), event) for player, at, event in events)
    database.executemany("INSERT INTO stored VALUES (?, ?, ?)", rows)


def _length(season: SeasonInfo) -> timedelta:
    return (season.ends_at or names.END_OF_TIME) - (season.starts_at or names.EPOCH)
