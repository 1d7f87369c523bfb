"""Some players' entries in one revision of a season's results."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from foundation.stores.postgres import Statements, as_json

sql = Statements(__file__)


class PlayerEntry(NamedTuple):
    player: int
    board: int
    scope: str
    place: int
    rank: int
    columns: list[int]
    achieved_at: datetime
    country: str | None
    metadata: str | None


def of_players(
    season_id: int, players: Collection[int], revision: int | None = None
) -> list[PlayerEntry]:
    """They come by board and then by place. The revision is the latest, unless one is given."""
    rows = sql("entries", season=season_id, revision=revision, players=as_json(list(players)))
    return list(map(PlayerEntry._make, rows))


def scopes_stood_on(season_id: int, players: Collection[int]) -> list[tuple[int, str]]:
    """Pairs each player with each scope on which they stand, whatever the season's state."""
    return sql("scopes_stood_on", season=season_id, players=as_json(list(players)))
