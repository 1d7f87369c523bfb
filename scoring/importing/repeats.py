"""Whether rows without IDs repeat results that a `cumulative` mode has counted already.

Such a row is known only by its values. One that is identical to an earlier row would be dropped,
and one that was edited would be counted beside it. Either may be wrong, so the user is asked.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from boards.models import Season
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.accepting.accept import stored_events
from scoring.accepting.submission import Submission
from scoring.importing import event_ids
from scoring.importing.reading.score_file import ScoreFile
from scoring.importing.row_counts import RowCounts, temporary_database
from scoring.importing.submissions import Parsed, ParsedRows

sql = Statements(__file__)

BATCH_SIZE = 2_000


class Ambiguous(Problem):
    """Only the user knows the answer, so neither of the two is suggested over the other."""

    def __init__(self, cause: str) -> None:
        super().__init__("state_conflict", cause)


@dataclass
class _Found:
    known_count: int = 0
    new_count: int = 0
    first_known: int = 0  # A line, as is the next.
    first_changed: int = 0


class Repeats:
    """Looks through a mode's rows before any is stored. Raises `Ambiguous`."""

    def __init__(self, file: ScoreFile, book: Rulebook, name: str) -> None:
        self._file, self._book = file, book
        self._prefix = event_ids.prefix_of(file.options.source)
        self._compares_totals = file.holds_standings and file.options.source is None
        self._changed = RowCounts()  # The lines that would add to a result that is stored.
        self._found = found = _Found()
        scored = Season.objects.filter(mode_id=book.mode_id, has_scores=True)
        if not (book.rules.policy == "cumulative" and file.has_unnamed_rows and scored.exists()):
            return
        self._look()
        if file.options.skip_repeats:
            return
        if found.first_changed:
            raise Ambiguous(f"Line {found.first_changed}: {self._change}")
        if found.known_count and found.new_count and not self._continues_last_run(name):
            raise Ambiguous(
                f"Line {found.first_known}: The row has no eventId, and is identical to one that "
                f"{book} has from an earlier import. So are {found.known_count} of the rows in "
                f"all, and {found.new_count} are new. The mode is cumulative, and cannot tell "
                "whether those are the same results."
            )

    def notices(self) -> Iterator[str]:
        if self._found.known_count and not self._file.options.skip_repeats:
            advice = "" if self._found.new_count else " If they are other results, pass --source."
            yield (
                f"{self._found.known_count} of the rows have no eventId and are identical to rows "
                f"imported before, so they are not counted again.{advice}"
            )

    def screened(self, rows: ParsedRows) -> Iterator[Parsed]:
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
                f"The row is a player's total, and they have one in {self._book} already. The "
                "mode is cumulative, so the two would be added up."
            )
        return (
            "The row has no eventId, and an earlier import gave this player another result at "
            f"that time. {self._book} is cumulative, so if the row was edited it would count twice."
        )

    def _look(self) -> None:
        found = self._found
        rows = (
            (row.line, row.achieved_at, row.outcome)
            for row in ParsedRows(self._file, self._book)
            if isinstance(row.outcome, Submission)
            and row.achieved_at
            and row.outcome.event_id.startswith(event_ids.PREFIX)
        )
        with closing(temporary_database()) as database:
            # `known` has the file's stored events, and `near` those that a new row may repeat.
            database.execute("CREATE TABLE known (event PRIMARY KEY) WITHOUT ROWID")
            database.execute("CREATE TABLE near (line, event)")
            while batch := list(islice(rows, BATCH_SIZE)):
                stored = stored_events([submission for _, _, submission in batch])
                known = [row for row in batch if row[2].id_hash in stored]
                new = [row for row in batch if row[2].id_hash not in stored]
                found.first_known = found.first_known or (known[0][0] if known else 0)
                found.known_count += len(known)
                found.new_count += len(new)
                database.executemany(
                    "REPLACE INTO known VALUES (?)", [[row[2].event_id] for row in known]
                )
                database.executemany("INSERT INTO near VALUES (?, ?)", self._near(new))
            changed = "SELECT DISTINCT line FROM near WHERE event NOT IN known ORDER BY line"
            for (line,) in database.execute(changed):
                found.first_changed = found.first_changed or line
                self._changed.set(f"{line}", 1)

    def _near(self, rows: list[tuple[int, datetime, Submission]]) -> list[tuple[int, str]]:
        book = self._book
        sent = [
            {"line": int(line), "player": row.player_id, "at": at, "season": self._season_at(at)}
            for line, at, row in rows
        ]
        named = {"rows": as_json(sent), "game": book.game_id, "mode": book.mode_id}
        if self._compares_totals:
            return sql("standings_in_season", **named)
        return sql("events_at_same_time", prefix=self._prefix, **named)

    def _season_at(self, at: datetime) -> str | None:
        """The shortest, since a file of totals may have one row for each of a player's seasons."""
        seasons = self._book.seasons_at(at) if self._compares_totals else []
        dated = [season for season in seasons if season.starts_at and season.ends_at]
        shortest = min(
            dated, key=lambda each: (each.ends_at or at) - (each.starts_at or at), default=None
        )
        return (shortest or seasons[0]).slug if seasons else None

    def _continues_last_run(self, name: str) -> bool:
        """Whether this is the file that was imported last, with every row that it stored."""
        book = self._book
        runs = sql(
            "last_storing_run",
            mode=book.mode_id,
            game=book.game_id,
            slug=book.mode,
            prefix=event_ids.PREFIX,
        )
        return any(file == name and stored <= self._found.known_count for file, stored in runs)
