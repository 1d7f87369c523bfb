"""From a file's rows to submissions, through the same checks as the API's."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, NamedTuple

from boards.access.authentication import Caller
from boards.models import Role
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.problems import Problem, invalid
from scoring.accepting.rising_times import MICROSECOND
from scoring.accepting.submission import Submission, parse
from scoring.importing.event_ids import assign_event_id
from scoring.importing.reading.score_file import ScoreFile
from scoring.importing.row_counts import RowCounts


class Parsed(NamedTuple):
    line: int
    achieved_at: datetime | None  # None if the row is too broken to tell.
    outcome: Submission | Problem


def parse_rows(file: ScoreFile, book: Rulebook) -> Iterator[Parsed]:
    sender = Caller(
        game_id=book.game_id,
        game=book.game,
        game_secret=book.game_secret,
        key_id=0,
        key_prefix="",
        role=Role.SERVER,
        modes=frozenset(),
        scopes=frozenset(),
    )
    with closing(RowCounts()) as counts:
        for line, fields in file.rows():
            if isinstance(fields, Problem):
                yield Parsed(line, None, fields)
                continue
            achieved_at = None
            try:
                fields["achievedAt"] = achieved_at = file.time_of(fields)
                file.respell(fields)
                submission = _submission(fields, book, sender, counts)
                if book.rules.policy == "latest":
                    _keep_file_order(submission, achieved_at, book, counts)
                yield Parsed(line, achieved_at, submission)
            except Problem as problem:
                yield Parsed(line, achieved_at, problem)


def _submission(
    fields: dict[str, Any], book: Rulebook, sender: Caller, counts: RowCounts
) -> Submission:
    if (game := str(fields.pop("gameId", book.game))) != book.game:
        raise invalid("gameId", f"is {game!r}, and this import is into {book}")
    if (mode := str(fields.get("modeId", book.mode))) != book.mode:
        raise invalid("modeId", f"is {mode!r}, and this import is into {book}")
    fields["modeId"] = book.mode
    if "eventId" in fields:
        return parse(fields, sender)
    submission = parse(fields | {"eventId": "unnamed"}, sender)
    assign_event_id(submission, book, counts)
    return submission


def _keep_file_order(
    submission: Submission, at: datetime, book: Rulebook, counts: RowCounts
) -> None:
    """A player's rows that have one time gain a microsecond each.

    The row's ID and meaning are hashed already, so a rerun finds it a duplicate wherever it stands.
    """
    at = at.astimezone(UTC)
    if earlier_rows := counts.add(f"{at} {submission.player_id}") - 1:
        later = at + earlier_rows * MICROSECOND
        if book.seasons_at(later) != book.seasons_at(at):
            complaint = "is too near a season's end to put this player's rows in order"
            raise invalid("achievedAt", f"{complaint}. Date them a second earlier")
        submission.achieved_at = later
