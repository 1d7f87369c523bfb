"""From a file's rows to submissions, through the same checks as the API's."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Any, NamedTuple

from boards.access.authentication import Caller
from boards.models import Role
from boards.rules.rulebook import Rulebook
from leaderboard_site.http.problems import Problem, invalid
from scoring.accepting.submission import Submission, parse
from scoring.importing.event_ids import EventIds
from scoring.importing.reading.score_file import ScoreFile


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
    with closing(EventIds(book)) as event_ids:
        for line, fields in file.rows():
            if isinstance(fields, Problem):
                yield Parsed(line, None, fields)
                continue
            achieved_at = None
            try:
                fields["achievedAt"] = achieved_at = file.time_of(fields)
                file.respell(fields)
                yield Parsed(line, achieved_at, _submission(fields, book, sender, event_ids))
            except Problem as problem:
                yield Parsed(line, achieved_at, problem)


def _submission(
    fields: dict[str, Any], book: Rulebook, sender: Caller, event_ids: EventIds
) -> Submission:
    if (game := str(fields.pop("gameId", book.game))) != book.game:
        raise invalid("gameId", f"is {game!r}, and this import is into {book}")
    if (mode := str(fields.get("modeId", book.mode))) != book.mode:
        raise invalid("modeId", f"is {mode!r}, and this import is into {book}")
    fields["modeId"] = book.mode
    if "eventId" in fields:
        return parse(fields, sender)
    submission = parse(fields | {"eventId": "unnamed"}, sender)
    event_ids.assign(submission)
    return submission
