"""The command that sends a mode its first score."""

import json
import secrets
import shlex

from django.http import HttpRequest

from boards.models import Mode


def curl_line(request: HttpRequest, mode: Mode | None, key: str, scope: str | None = None) -> str:
    """`key` may be a shell variable."""
    event: dict[str, object] = {
        "eventId": f"hello-{secrets.token_hex(4)}",
        "modeId": mode.slug if mode else "solo",
        "playerId": "you",
        "score": 9700,
    }
    if mode and mode.rules["tiebreaks"]:
        event["tiebreaks"] = [0] * len(mode.rules["tiebreaks"])
    if scope:
        event["scopeId"] = scope
    parts = [
        f"curl {shlex.quote(request.build_absolute_uri('/v1/scores?wait=true'))}",
        f'-H "Authorization: Bearer {key}"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(event))}",
    ]
    return " \\\n  ".join(parts)
