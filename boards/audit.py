"""Who did what. A change records itself here, inside its own transaction."""

from datetime import datetime
from typing import Any, NamedTuple, NewType

import msgspec
from django.db.models import F, Q, QuerySet

from boards import names
from boards.models import AuditEntry, Season

Actor = NewType("Actor", str)

SCHEDULE = Actor("schedule")
COMMAND_LINE = Actor("command line")


def key_actor(prefix: str) -> Actor:
    return Actor(f"key {prefix}")


def staff_actor(username: str) -> Actor:
    return Actor(f"staff {username}")


def record(
    actor: Actor,
    game_id: int,
    action: str,
    target: str,
    *,
    reason: str = "",
    player: int | None = None,
    **details: Any,
) -> None:
    """Adds an audit entry. For a change, pass the old values too: `rate=5, before={"rate": 2}`."""
    AuditEntry.objects.create(
        game_id=game_id,
        actor=actor,
        action=action,
        target=target,
        player_id=player,
        reason=reason,
        details=msgspec.to_builtins(details),
    )


def record_of_season(actor: Actor, season: Season, action: str, **details: Any) -> None:
    record(actor, season.mode.game_id, action, season_target(season), **details)


def season_target(season: Season) -> str:
    return f"{season.mode.slug}:{season.slug}"


class Search(NamedTuple):
    actor: str = ""
    action: str = ""  # A whole action, or the part before its dot.
    player_id: str = ""
    text: str = ""  # In the target or the reason.
    since: datetime | None = None
    until: datetime | None = None


def search(entries: QuerySet[AuditEntry], wanted: Search) -> QuerySet[AuditEntry]:
    actor, action, player_id, text = map(
        names.plain, ("actor", "action", "playerId", "text"), wanted[:4]
    )
    conditions = [
        actor and Q(actor=actor),
        action and Q(action=action) | Q(action__startswith=f"{action}."),
        player_id and Q(player__game_id=F("game_id"), player__external_id=player_id),
        text and Q(target__icontains=text) | Q(reason__icontains=text),
        wanted.since and Q(at__gte=names.time("since", wanted.since)),
        wanted.until and Q(at__lt=names.time("until", wanted.until)),
    ]
    return entries.filter(*filter(None, conditions))
