"""Who did what. A change records itself here, inside its own transaction."""

from typing import NewType

import msgspec

from boards.models import AuditEntry

Actor = NewType("Actor", str)

SCHEDULE = Actor("schedule")
COMMAND_LINE = Actor("command line")


def key_actor(prefix: str) -> Actor:
    return Actor(f"key {prefix}")


def staff_actor(username: str) -> Actor:
    return Actor(f"staff {username}")


def record(
    actor: Actor, game_id: int, action: str, target: str, *, reason: str = "", player: int | None = None, **details: object
) -> None:
    AuditEntry.objects.create(
        game_id=game_id,
        actor=actor,
        action=action,
        target=target,
        player_id=player,
        reason=reason,
        details=msgspec.to_builtins(details),
    )
