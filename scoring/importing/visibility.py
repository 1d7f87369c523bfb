"""Keeps a hidden player from becoming public in the game that imports their score."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from boards import wakeups
from boards.models import Visibility
from foundation.stores.postgres import Statements, as_json
from scoring.importing.options import Fixable

sql = Statements(__file__)

_MAX_ROW_ID = 2**63 - 1


class StatedVisibility(NamedTuple):
    player: str
    achieved_at: datetime
    visibility: str | None
    player_ref: int | None  # Their row ID in the install that exported them.


def stated_visibility(
    player: str, at: datetime, visibility: object, player_ref: object
) -> StatedVisibility | None:
    if visibility is None and player_ref is None:
        return None
    stated = None if visibility is None else str(visibility).lower()
    if stated is not None and stated not in Visibility.values:
        raise Fixable(
            f"visibility is {visibility!r}, and must be one of {', '.join(Visibility.values)}.",
            ignore_column=["visibility"],
        )
    text = str(player_ref)
    is_row_id = text.isdecimal() and len(text) < 20 and int(text) <= _MAX_ROW_ID
    return StatedVisibility(player, at, stated, int(text) if is_row_id else None)


def carry_over(game_id: int, origins: Iterable[StatedVisibility], now: datetime) -> None:
    """Call before the rows are stored, so that no board ever shows such a player."""
    rows = [origin._asdict() for origin in origins]
    if rows and sql("hide_players", game=game_id, rows=as_json(rows), now=now):
        wakeups.after_player_change()
