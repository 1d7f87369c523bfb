"""Players' visibility, and bringing the boards up to date."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any

from boards.models import Player, PlayerChange, Visibility
from foundation.stores.postgres import Statements, as_json
from moderation.privacy import erasure
from operations.carrying import events
from operations.carrying.old_database import ROWS_AT_ONCE, Carrying

sql = Statements(__file__)


def carry_visibility(carrying: Carrying) -> None:
    for part in carrying.parts("hidden_players"):
        _set_visibility(carrying, part)
    hidden_here = Player.objects.filter(game=carrying.game, external_id__isnull=False).exclude(
        visibility=Visibility.PUBLIC
    )
    player_ids = hidden_here.values_list("external_id", flat=True).iterator(ROWS_AT_ONCE)
    while some := list(islice(player_ids, ROWS_AT_ONCE)):
        _set_visibility(carrying, carrying.rows("public_among_players", players=some))


def _set_visibility(carrying: Carrying, rows: list[Any]) -> None:
    named = {"game": carrying.game.id, "hold_began_at": carrying.hold.noticed_at}
    changed = sql("set_visibility", **named, players=as_json([tuple(row) for row in rows]))
    carrying.outcome.carried["changes of visibility"] += len(changed)


def show_changes(carrying: Carrying, erased: list[int]) -> None:
    """Bring the boards up to date before anyone may read them, even if no worker is running."""
    for player in erased:
        erasure.finish(player, datetime.now(UTC))
    now = datetime.now(UTC)
    events.drain_all(PlayerChange.objects.filter(game=carrying.game, due_at__lte=now))
    # Each change has become inbox items, which may be behind many events that were sent again.
    events.drain_all(events.owed_by_writers(carrying).filter(due_at__lte=now))
