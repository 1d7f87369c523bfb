"""Submits messages as events, by the same path as a batch that comes over HTTP."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from boards.access.authentication import Caller, identify
from boards.access.keys import KEY_START
from boards.access.permissions import SERVERS
from foundation.http import shapes
from foundation.http.problems import Problem
from foundation.stores.fairness import Overloaded
from foundation.stores.postgres import DATABASE_DOWN, is_transient
from scoring.accepting import shared_commit
from scoring.accepting.submission import Submission, parse

log = logging.getLogger(__name__)

KEY_VARIABLE = "CONSUMER_KEY"
MAX_MESSAGE_BYTES = 64 * 1024


class Message(NamedTuple):
    topic: str
    partition: int
    offset: int
    sent_at: datetime
    content: bytes


async def sender_of(key: str) -> Caller:
    """Call it for each batch, so that a revoked key stops the consumer."""
    if not (key.isascii() and key.startswith(KEY_START)):
        advice = "flowrank keys create GAME --role server"
        raise Problem("unauthenticated", f"Set {KEY_VARIABLE} to a key from: {advice}")
    sender = await identify(key.encode())
    if sender.role not in SERVERS:
        detail = f"{KEY_VARIABLE} is a {sender.role} key, which may not submit. Use a server key."
        raise Problem("forbidden", detail)
    return sender


def is_temporary(error: Exception) -> bool:
    """Whether the service's state is at fault, so that the same messages should be tried again."""
    if isinstance(error, Problem):
        return error.status in (429, 503)
    return isinstance(error, (Overloaded, *DATABASE_DOWN)) or is_transient(error)


async def take(messages: Sequence[Message], sender: Caller) -> list[Problem | None]:
    """Returns each message's refusal, or None if its event is committed. It is safe to repeat.

    A temporary error is raised, and is never blamed on a message.
    """
    refusals: list[Problem | None] = [None] * len(messages)
    submissions = {}
    for place, message in enumerate(messages):
        try:
            submissions[place] = _submission(message, sender)
        except Problem as problem:
            refusals[place] = problem
    answers = await _commit(list(submissions.values()))
    for place, answer in zip(submissions, answers, strict=True):
        if isinstance(answer, Problem):
            if is_temporary(answer):
                raise answer
            refusals[place] = answer
    return refusals


def _submission(message: Message, sender: Caller) -> Submission:
    if len(message.content) > MAX_MESSAGE_BYTES:
        raise Problem("too_large", f"A message holds one event, in {MAX_MESSAGE_BYTES:,} bytes.")
    submission = parse(shapes.decode(message.content), sender)
    # The duplicate check has hashed the event by now, so this time is no part of its identity.
    submission.achieved_at = submission.achieved_at or message.sent_at
    return submission


async def _commit(submissions: list[Submission]) -> shared_commit.Answers:
    """A batch that fails is halved down to the event at fault, which must not stop the topic."""
    try:
        return await shared_commit.commit(submissions) if submissions else []
    except Exception as error:
        if is_temporary(error):
            raise
        if len(submissions) == 1:
            log.exception("An event could not be stored")
            return [Problem("internal_error", f"Storing it failed with {type(error).__name__}.")]
    half = len(submissions) // 2
    return await _commit(submissions[:half]) + await _commit(submissions[half:])
