"""Puts held events into their players' cases."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from boards.rules.rulebook import Rulebook
from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)


class NewHold(NamedTuple):
    event: int
    player: int
    reason: str
    value: str | None = None  # What was seen, beside the limit that it broke; or the kind of error.
    limit: str | None = None


def open_cases(game_id: int, mode_id: int, players: Iterable[int]) -> dict[int, int]:
    """Each player's open case in the mode, made if there is none. Either way it has changed."""
    return dict(sql("open", game=game_id, mode=mode_id, players=as_json(sorted(set(players)))))


def add_holds(rulebook: Rulebook, holds: Collection[NewHold]) -> None:
    cases = open_cases(rulebook.game_id, rulebook.mode_id, (hold.player for hold in holds))
    sql(
        "add_holds",
        holds=as_json([each._asdict() | {"case": cases[each.player]} for each in holds]),
    )
