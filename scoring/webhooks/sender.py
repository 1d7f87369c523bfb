"""Sends what is due: many webhooks at once, and one delivery at a time to each."""

import asyncio
import logging
import random
from contextlib import aclosing

from django.utils import timezone

from boards import locks
from foundation.regions import fence
from foundation.stores.postgres import Threads
from scoring.webhooks import attempts, payloads
from scoring.webhooks.attempts import Attempt, Target
from scoring.webhooks.posting import Answer, Connection

log = logging.getLogger(__name__)

# Each webhook holds a socket, and a process is commonly allowed 1,024 open files.
MAX_WEBHOOKS_AT_ONCE = 500
LOOK_EVERY_SECONDS = 0.1

# Filling in a large message is slow, so it has its own threads and delays no other message.
_records = Threads("webhook-records", 2)
_expanders = Threads("webhook-expanders", 2)


def send_due() -> None:
    # Looking again after the lock is released catches a wake-up that the lock turned away.
    while attempts.due_webhooks(timezone.now()):
        with locks.try_job(locks.Job.SEND_WEBHOOKS) as taken:
            if not taken:
                return
            asyncio.run(_send_until_idle())


async def _send_until_idle() -> None:
    turns: dict[int, asyncio.Task[None]] = {}
    while True:
        for webhook_id in [each for each, turn in turns.items() if turn.done()]:
            turns.pop(webhook_id).result()
        due = await _records.run(attempts.due_webhooks, timezone.now())
        waiting = [target for target in due if target.webhook_id not in turns]
        random.shuffle(waiting)  # If there are too many, no webhook should always be left out.
        for target in waiting[: MAX_WEBHOOKS_AT_ONCE - len(turns)]:
            turns[target.webhook_id] = asyncio.create_task(_take_turn(target))
        if not turns:
            return
        await asyncio.wait(
            turns.values(), timeout=LOOK_EVERY_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )


async def _take_turn(target: Target) -> None:
    """Stops at the first failure, so that a receiver that hangs gives way to other webhooks."""
    async with aclosing(Connection(target.url)) as connection:
        for due in await _records.run(attempts.due_deliveries, target, timezone.now()):
            attempt = await _records.run(attempts.begin, target, due, timezone.now())
            if attempt is None:
                return
            await fence.confirmed()
            if not await _make(target, attempt, connection):
                return


async def _make(target: Target, attempt: Attempt, connection: Connection) -> bool:
    """Makes the attempt, and returns whether the webhook's next due delivery may follow now."""
    message, stored = None, (attempt.type, attempt.created_at, attempt.data)
    try:
        if attempt.type in payloads.EXPANDERS:
            message = await _expanders.run(payloads.compose, *stored)
        else:
            message = payloads.compose(*stored)
        if message is None:  # There is no longer anything to send.
            await _records.run(attempts.drop, attempt)
            return True
        if message.parts and not await _records.run(attempts.split, target, attempt, message.parts):
            return False
        headers = payloads.headers(
            attempt.secrets, attempt.message_id, message.body, timezone.now()
        )
        answer = await connection.post(headers, message.body)
    except Exception:  # One message that cannot be sent must not stop the sender.
        log.exception("The %s message %s was not sent", attempt.type, attempt.message_id)
        answer = Answer(error="FlowRank could not send it. The worker's log has the cause.")
    await _records.run(attempts.finish, target, attempt, answer, timezone.now())
    return answer.is_success and not (message and message.parts)  # A split's other parts go next.
