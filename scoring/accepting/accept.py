"""Commits submissions as events, each once. This needs PostgreSQL alone."""

from collections.abc import Callable, Sequence
from datetime import datetime

import msgspec
from django.db import transaction

from boards import locks, names
from boards.rules.rulebook import Rulebook, rulebooks
from leaderboard_site.http.problems import Problem
from leaderboard_site.stores.postgres import Statements, as_json
from scoring.accepting.admission import Admitted, admit
from scoring.accepting.submission import Submission

sql = Statements(__file__)


class Accepted(msgspec.Struct, gc=False):
    row_id: int
    mode_id: int
    status: str
    season_ids: list[str]
    duplicate: bool
    reason: str | None = None


def accept(
    submissions: Sequence[Submission],
    clock: Callable[[], datetime],
    admit: Callable[[Submission, Rulebook | None, datetime], Admitted] = admit,
) -> list[Accepted | Problem]:
    """One transaction, and an answer for each submission in order."""
    with transaction.atomic():
        books = _lock_rules({(each.sender.game_id, each.mode) for each in submissions})
        now = clock()
        verdicts: list[Admitted | Problem] = []
        first: dict[str, Admitted] = {}
        for submission in submissions:
            try:
                book = books.get((submission.sender.game_id, submission.mode))
                verdicts.append(admitted := admit(submission, book, now))
                first.setdefault(submission.id_hash, admitted)
            except Problem as problem:
                verdicts.append(problem)
        row_ids = _store(first, now) if first else {}
        # Even a refused submission may be the retry of one that got in while its season was open.
        stored = _stored({each.id_hash for each in submissions} - row_ids.keys())
    answers: list[Accepted | Problem] = []
    for submission, verdict in zip(submissions, verdicts, strict=True):
        if submission.id_hash in stored:
            answers.append(_repeat(submission, *stored[submission.id_hash]))
        elif isinstance(verdict, Problem):
            answers.append(verdict)
        else:
            seasons = [season.slug for season in verdict.seasons]
            row_id = row_ids[submission.id_hash]
            answers.append(
                new := Accepted(row_id, verdict.book.mode_id, "accepted", seasons, False)
            )
            stored[submission.id_hash] = (submission.meaning_hash, new)
    return answers


def _repeat(submission: Submission, meaning_hash: int, original: Accepted) -> Accepted | Problem:
    if meaning_hash == submission.meaning_hash:
        return msgspec.structs.replace(original, duplicate=True)
    detail = (
        f"The eventId {submission.event_id} was used for a different result. "
        "Send a retry unchanged, and a new result under a new eventId."
    )
    return Problem("event_conflict", detail, field="eventId")


def _lock_rules(modes: set[tuple[int, str]]) -> dict[tuple[int, str], Rulebook]:
    """The modes' rules, which cannot change before this transaction ends."""
    books = rulebooks.current(locks.share_rules(modes))
    return {(book.game_id, book.mode): book for book in books}


def _store(candidates: dict[str, Admitted], now: datetime) -> dict[str, int]:
    """Store those whose ID is unused, and give their row IDs."""
    receipts = [
        {"hash": id_hash, "meaning": each.submission.meaning_hash, "mode": each.book.mode_id}
        for id_hash, each in candidates.items()
    ]
    row_ids: dict[str, int] = dict(sql("claim_ids", receipts=as_json(receipts)))
    new = [each for id_hash, each in candidates.items() if id_hash in row_ids]
    if new:
        _mark_seasons(new)
        players = _save_players(new, now)
        events = [_event_row(each, row_ids, players) for each in new]
        sql("insert_events", events=as_json(events), now=now)
    return row_ids


def _event_row(
    event: Admitted, row_ids: dict[str, int], players: dict[tuple[int, str], int]
) -> dict[str, object]:
    sent = event.submission
    return {
        "id": row_ids[sent.id_hash],
        "mode": event.book.mode_id,
        "player": players[event.book.game_id, sent.player_id],
        "key": sent.sender.key_id or None,  # An import has no key.
        "at": event.achieved_at,
        "text": sent.event_id,
        "columns": event.columns,
        "seasons": [season.slug for season in event.seasons],
        "scope": None if sent.scope == names.GLOBAL else sent.scope,
        "team": sent.team_id,
        "producer": sent.producer_id,
        "metadata": sent.metadata,
        "awaited": sent.is_awaited,
    }


def _mark_seasons(events: list[Admitted]) -> None:
    """A season's first score makes its row, if beat has not, and fixes its dates."""
    unmarked = {
        (event.book.mode_id, season)
        for event in events
        for season in event.seasons
        if not season.has_scores
    }
    if unmarked:
        rows = [{"mode": mode_id, **msgspec.structs.asdict(season)} for mode_id, season in unmarked]
        sql("mark_seasons", seasons=as_json(rows))
        for mode_id, _ in unmarked:
            rulebooks.forget(mode_id)


def _save_players(events: list[Admitted], now: datetime) -> dict[tuple[int, str], int]:
    players: dict[tuple[int, str], dict[str, object]] = {
        (event.book.game_id, event.submission.player_id): {
            "game": event.book.game_id,
            "player": event.submission.player_id,
        }
        for event in events
    }
    describing = [each for each in events if each.submission.player_name or each.submission.country]
    for event in sorted(describing, key=lambda each: each.achieved_at):
        sent, at = event.submission, min(event.achieved_at, now)
        player = players[event.book.game_id, sent.player_id]
        if sent.player_name:
            player.update(name=sent.player_name, name_at=at)
        if sent.country:
            player.update(country=sent.country, country_at=at)
    rows = sql("save_players", players=as_json(list(players.values())))
    return {(game_id, player_id): row_id for game_id, player_id, row_id in rows}


def _stored(id_hashes: set[str]) -> dict[str, tuple[int, Accepted]]:
    rows = sql("stored", hashes=as_json(id_hashes)) if id_hashes else []
    return {
        id_hash: (meaning_hash, Accepted(row_id, mode_id, status, seasons, True, reason))
        for id_hash, meaning_hash, row_id, mode_id, status, seasons, reason in rows
    }
