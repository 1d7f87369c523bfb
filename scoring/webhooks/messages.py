"""What can be announced, and how a message comes to be owed."""

import secrets
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Q

from scoring.models import Delivery, Webhook

TEST = "webhook.test"
TYPES = (
    "season.opened",
    "season.closed",
    "season.review",
    "season.finalized",
    "season.archived",
    "season.revised",
    "rewards.granted",
    "rewards.revised",
    TEST,
)

# By type: turns stored data into what is sent, at each attempt, and may block on the database.
# None means that the message's subject has been deleted, and drops the delivery.
EXPANDERS: dict[str, Callable[[dict[str, Any]], object | None]] = {}

MESSAGES_PER_INSERT = 200


def announce(game_id: int, type: str, messages: Iterable[dict[str, Any]], now: datetime) -> None:
    """Owe each message to the game's webhooks that take its type, in the caller's transaction.

    Disabled webhooks are owed it too. `messages` is not read if no webhook takes the type.
    """
    if type not in TYPES:
        raise ValueError(f"{type} is not a type of webhook message")
    takers = Webhook.objects.filter(Q(types=[]) | Q(types__contains=[type]), game_id=game_id)
    with transaction.atomic(savepoint=False):
        # Locked, or deleting a webhook meanwhile would fail the caller's commit.
        locked = takers.order_by("id").select_for_update(no_key=True)
        if webhook_ids := list(locked.values_list("id", flat=True)):
            owe(webhook_ids, type, messages, now)


def owe(
    webhook_ids: list[int], type: str, messages: Iterable[dict[str, Any]], now: datetime
) -> None:
    remaining = iter(messages)
    while part := list(islice(remaining, MESSAGES_PER_INSERT)):
        named = [(f"msg_{secrets.token_hex(16)}", msgspec.to_builtins(data)) for data in part]
        Delivery.objects.bulk_create(
            Delivery(
                webhook_id=webhook_id,
                message_id=message_id,
                type=type,
                data=data,
                created_at=now,
                next_attempt_at=now,
            )
            for message_id, data in named
            for webhook_id in webhook_ids
        )
