"""A message as it travels: its body and its signature."""

import base64
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import standardwebhooks

from leaderboard_site.http.shapes import encode

# By type: turns stored data into what is sent, at each attempt, and may block on the database.
# None means that the message's subject has been deleted, and drops the delivery.
EXPANDERS: dict[str, Callable[[dict[str, Any]], object | None]] = {}


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def body(type: str, created_at: datetime, stored: dict[str, Any]) -> bytes | None:
    data = EXPANDERS[type](stored) if type in EXPANDERS else stored
    if data is None:
        return None
    return encode({"type": type, "timestamp": created_at.astimezone(UTC), "data": data})


def headers(signers: list[str], message_id: str, content: bytes, now: datetime) -> dict[str, str]:
    """There is a signature for each secret. A receiver takes the message if any one is right."""
    signatures = (standardwebhooks.Webhook(each).sign(message_id, now, content) for each in signers)
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
