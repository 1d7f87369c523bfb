"""A player's record, as a case and their own page both show it."""

from datetime import datetime
from typing import Any

from boards.admin.kit import staff
from boards.models import Exclusion, Game, Player
from boards.reads.readable import readable
from moderation.admin import queue
from moderation.decisions import reads
from moderation.decisions.players import active_bans
from moderation.models import Case, Decision
from scoring.event_log.events import EventAnswer, list_events

EVENTS_SHOWN = 30
HISTORY_SHOWN = 10


def recent_events(game: Game, player: Player, mode: str | None = None) -> list[EventAnswer]:
    if player.external_id is None:
        return []
    found = list_events(
        staff.reader(game),
        player_id=player.external_id,
        mode=mode,
        since=None,
        cursor="",
        limit=EVENTS_SHOWN,
    )
    return [readable(event) for event in found.events]


def distinct(events: list[EventAnswer]) -> list[EventAnswer]:
    return list({event.event_id: event for event in events if event.event_id}.values())


def history(player: Player, now: datetime, besides: Case | None = None) -> dict[str, Any]:
    cases = Case.objects.filter(player=player).exclude(id=besides.id if besides else 0)
    decisions = Decision.objects.filter(player=player)[:HISTORY_SHOWN]
    return {
        "cases": queue.rows(list(cases.order_by("-id")[:HISTORY_SHOWN]), now),
        "bans": list(Exclusion.objects.filter(player=player).order_by("-id")[:HISTORY_SHOWN]),
        "is_banned": active_bans(player.id).exists(),
        "decisions": reads.describe(list(decisions)),
    }
