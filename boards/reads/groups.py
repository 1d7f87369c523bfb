"""A player's group and tier in a league."""

from typing import NamedTuple

from boards.rules.rulebook import Rulebook, SeasonInfo
from boards.scopes import GROUP
from foundation.stores.batching import Batcher
from foundation.stores.postgres import Statements, as_json, lookups

sql = Statements(__file__)


class Seat(NamedTuple):
    """A tier is None while it is not yet known. `scope` is None until the player joins a group."""

    tier: str | None
    scope: str | None
    next_tier: str | None


_Asked = tuple[Rulebook, SeasonInfo, str]


def _load(asked: list[_Asked]) -> list[Seat]:
    named = [
        {
            "game": rulebook.game_id,
            "mode": rulebook.mode_id,
            "season": season.slug,
            "starts_at": season.starts_at,
            "ends_at": season.ends_at,
            "player": player_id,
            "lowest": rulebook.league.tiers[0] if rulebook.league else None,
        }
        for rulebook, season, player_id in asked
    ]
    return [
        Seat(tier, GROUP.numbered(tier, number) if number else None, next_tier)
        for tier, number, next_tier in sql.by_index("seats", asked=as_json(named))
    ]


_seats: Batcher[_Asked, Seat] = Batcher(
    lambda asked: lookups.run(_load, asked), max_batch=1_000, max_waiting=20_000
)


async def seat_of(rulebook: Rulebook, season: SeasonInfo, player_id: str) -> Seat:
    if not rulebook.league_of(season):
        return Seat(None, None, None)
    return await _seats.submit((rulebook, season, player_id))
