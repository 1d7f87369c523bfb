"""Commits submissions as events, each once. This needs PostgreSQL alone, and one round trip.

Submissions are judged by the rules as this process last saw them. The statement that stores them
runs under the rules lock and stores nothing if the rules have changed; they are then judged again.
A tournament's events take a few more round trips: see `attempts`.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db import transaction

from boards import locks, names
from boards.models import FormerCountry
from boards.rules import interruptions
from boards.rules.rulebook import Rulebook, rulebook_cache
from foundation.http.problems import Problem
from foundation.regions import fence
from foundation.stores.postgres import Call, Statements, as_json, in_one_round_trip
from scoring.accepting import attempts, metrics
from scoring.accepting.admission import Admission, Admitted, ModesBusy, admit, is_too_late
from scoring.accepting.rising_times import RisingTimes
from scoring.accepting.submission import Submission
from scoring.event_log import statuses

sql = Statements(__file__, more_writes="")
_with_rare_writes = Statements(__file__, more_writes=sql.text("rare_writes").decode())

Admit = Callable[[Submission, Rulebook | None, datetime], Admitted]

_known_modes: set[tuple[str, str]] = set()
_times_of_receipt = RisingTimes()


class Accepted(msgspec.Struct, gc=False):
    row_id: int
    mode_id: int
    status: str
    season_ids: list[str]
    duplicate: bool
    reason: str | None = None
    missed_season_ids: list[str] | None = None


class _Context(msgspec.Struct, frozen=True, gc=False):
    """The fields of an `EventContext`."""

    mode: int
    key: int | None
    seasons: tuple[str, ...]
    scope: str | None


class _Row(msgspec.Struct, omit_defaults=True, gc=False):
    """An event as accept.sql takes it."""

    hash: str
    meaning: int
    game: int
    mode: int
    player: str
    event: str
    at: datetime
    score: int
    context: int  # Its place among the commit's contexts, from 1.
    tiebreaks: list[int] | None = None
    team: str | None = None
    producer: str | None = None
    metadata: str | None = None
    name: str | None = None
    country: str | None = None
    awaited: bool = False
    unverified: bool = False
    missed: list[str] | None = None


class _Added(NamedTuple):
    """The events that were stored, because their event IDs were unused."""

    row_ids: dict[str, int]  # By the hash of the event ID.
    erased: frozenset[int]  # The events achieved before their player's erasure.


def accept(
    submissions: Sequence[Submission], clock: Callable[[], datetime], admit: Admit = admit
) -> list[Accepted | Problem]:
    """Stores in one transaction, and answers each submission in order. May raise `ModesBusy`."""
    modes = {(each.sender.game, each.mode) for each in submissions}
    added = None
    while added is None:
        rulebooks = _rulebooks(modes)
        now = clock()
        admissions: list[Admission] = []
        for submission in submissions:
            now = _times_of_receipt.next(now)  # It dates an undated event, so no two may share it.
            try:
                rulebook = rulebooks.get((submission.sender.game, submission.mode))
                admissions.append(admit(submission, rulebook, now))
            except Problem as problem:
                admissions.append(problem)
        if any(map(is_too_late, admissions)):
            # If this finds an outage, late windows are extended and the modes' revisions rise. The
            # store below then refuses, and every submission is judged again.
            interruptions.notice()
        has_tournaments = any(rulebook.has_tournaments for rulebook in rulebooks.values())
        if has_tournaments and any(map(attempts.tournament_of, admissions)):
            with transaction.atomic(durable=True):
                admissions = attempts.apply_terms(admissions)
                first = _first_copies(admissions)
                last_calls = attempts.spend_and_commit(first.values())
                added = _store(list(first.values()), list(rulebooks.values()), now, *last_calls)
        else:
            first = _first_copies(admissions)
            added = _store(list(first.values()), list(rulebooks.values()), now)
    _count_late((first[id_hash] for id_hash in added.row_ids), now)
    return _answers(submissions, admissions, added)


def accept_patiently(
    submissions: Sequence[Submission], clock: Callable[[], datetime], admit: Admit = admit
) -> list[Accepted | Problem]:
    """Like `accept`, but waits while a mode is busy. Use it where no other request would wait."""
    while True:
        try:
            answers = accept(submissions, clock, admit)
        except ModesBusy:
            time.sleep(0.01)
        else:
            fence.confirm()
            return answers


def _first_copies(admissions: list[Admission]) -> dict[str, Admitted]:
    first: dict[str, Admitted] = {}
    for admission in admissions:
        if isinstance(admission, Admitted):
            first.setdefault(admission.submission.id_hash, admission)
    return first


def _rulebooks(modes: set[tuple[str, str]]) -> dict[tuple[str, str], Rulebook]:
    """A batch that names a thousand unknown modes must not cost a thousand queries."""
    if len(unknown := modes - _known_modes) > 1:
        modes = modes - unknown | set(sql("existing_modes", names=as_json(unknown)))
    rulebooks = {name: rulebook for name in modes if (rulebook := rulebook_cache.last_seen(*name))}
    _known_modes.difference_update(modes - rulebooks.keys())
    _known_modes.update(rulebooks)
    return rulebooks


def _store(
    events: list[Admitted], rulebooks: list[Rulebook], now: datetime, *then: Call
) -> _Added | None:
    """Returns None, and stores nothing, if a rulebook was out of date."""
    if not rulebooks:
        return _Added({}, frozenset())
    unmarked = {
        (event.rulebook.mode_id, season)
        for event in events
        for season in event.seasons
        if not season.has_scores
    }
    contexts: dict[_Context, int] = {}
    rows = [_row(each, contexts.setdefault(_context(each), len(contexts) + 1)) for each in events]
    is_rare = unmarked or any(row.unverified or row.missed for row in rows)
    storing = (_with_rare_writes if is_rare else sql).call(
        "store",
        events=as_json(rows),
        contexts=as_json(list(contexts)),
        modes=as_json(
            [(rulebook.mode_id, rulebook.uid, rulebook.revision) for rulebook in rulebooks]
        ),
        seasons=as_json(
            [{"mode": mode, **msgspec.structs.asdict(each)} for mode, each in unmarked]
        ),
        now=now,
        countries_kept_since=now - FormerCountry.KEPT,
    )
    locking = locks.trying_to_share_rules(rulebook.mode_id for rulebook in rulebooks)
    [(busy, *_)], [(outdated, row_ids, erased)], *_ = in_one_round_trip(locking, storing, *then)
    if busy:
        raise ModesBusy(
            {(rulebook.game, rulebook.mode) for rulebook in rulebooks if rulebook.mode_id in busy}
        )
    for mode_id in {*outdated, *(mode_id for mode_id, _ in unmarked)}:
        rulebook_cache.forget(mode_id)
    return None if outdated else _Added(row_ids or {}, frozenset(erased or ()))


def _context(event: Admitted) -> _Context:
    sent = event.submission
    return _Context(
        event.rulebook.mode_id,
        sent.sender.key_id or None,  # An import has no key.
        tuple([season.slug for season in event.seasons]),
        None if sent.scope == names.GLOBAL else sent.scope,
    )


def _row(event: Admitted, context: int) -> _Row:
    sent, rulebook = event.submission, event.rulebook
    return _Row(
        sent.id_hash,
        sent.meaning_hash,
        rulebook.game_id,
        rulebook.mode_id,
        sent.player_id,
        sent.event_id,
        event.achieved_at,
        event.columns[0],
        context,
        event.columns[1:] or None,
        sent.team_id,
        sent.producer_id,
        sent.metadata,
        sent.player_name,
        sent.country,
        sent.is_awaited,
        rulebook.rules.verification == "external",
        [season.slug for season in event.missed] if event.missed else None,
    )


def _answers(
    submissions: Sequence[Submission], admissions: list[Admission], added: _Added
) -> list[Accepted | Problem]:
    row_ids, erased = added
    # Even a refused submission may be the retry of one that got in while its season was open.
    stored = stored_events([each for each in submissions if each.id_hash not in row_ids])
    answers: list[Accepted | Problem] = []
    for submission, admission in zip(submissions, admissions, strict=True):
        id_hash = submission.id_hash
        if id_hash in stored:
            answers.append(_repeat(submission, *stored[id_hash]))
        elif isinstance(admission, Problem):
            answers.append(admission)
        elif id_hash in row_ids:
            seasons = [season.slug for season in admission.seasons]
            new = Accepted(row_ids[id_hash], admission.rulebook.mode_id, "accepted", seasons, False)
            if admission.missed:
                new.missed_season_ids = [season.slug for season in admission.missed]
            if new.row_id in erased:
                new.status, new.reason = statuses.ERASED
            answers.append(new)
            stored[id_hash] = (submission.meaning_hash, new)
        else:
            detail = "The mode that held this eventId has just been deleted. Send this again."
            answers.append(Problem("unavailable", detail))
    return answers


def _repeat(submission: Submission, meaning_hash: int, original: Accepted) -> Accepted | Problem:
    if meaning_hash == submission.meaning_hash:
        return msgspec.structs.replace(original, duplicate=True)
    return conflict(submission)


def conflict(submission: Submission) -> Problem:
    detail = (
        f"The eventId {submission.event_id} was used for a different result. "
        "Send a retry unchanged, and a new result under a new eventId."
    )
    return Problem("event_conflict", detail, field="eventId")


def stored_events(submissions: list[Submission]) -> dict[str, tuple[int, Accepted]]:
    """Maps the hash of each event ID that is in use to its content's hash and its event."""
    sent = [
        {
            "hash": each.id_hash,
            "meaning": each.meaning_hash,
            "game": each.sender.game_id,
            "player": each.player_id,
        }
        for each in submissions
    ]
    rows = sql("stored", sent=as_json(sent)) if sent else []
    return {
        id_hash: (meaning_hash, Accepted(row_id, mode_id, status, seasons, True, reason, missed))
        for id_hash, meaning_hash, row_id, mode_id, status, seasons, reason, missed in rows
    }


def _count_late(stored: Iterable[Admitted], now: datetime) -> None:
    for event in stored:
        if event.missed:
            metrics.MISSED_SEASONS.labels().inc()
        for season in event.seasons:
            if season.ends_at is not None and season.ends_at <= now:
                metrics.LATE_EVENTS.labels().inc()
                break
