"""From a board ID in a URL to the board that it means, for a viewer who may see it."""

from datetime import datetime

import msgspec

from boards import countries, names, restores
from boards.access.authentication import Caller
from boards.access.permissions import check_game, credential_needed
from boards.catalog import catalog
from boards.models import FinalEntry
from boards.ranking import index
from boards.reads import groups
from boards.rules.rulebook import Rulebook, SeasonInfo, load_rulebook, load_season_info
from foundation.http.problems import Problem, invalid


class Address(msgspec.Struct, frozen=True):
    rulebook: Rulebook
    season: SeasonInfo
    scope: str
    board_id: str
    key_prefix: bytes

    @classmethod
    def of(cls, rulebook: Rulebook, season: SeasonInfo, scope: str) -> "Address":
        board_id = f"{rulebook.game}:{rulebook.mode}:{season.slug}:{scope}"
        return cls(
            rulebook, season, scope, board_id, index.key_prefix(rulebook.uid, season.slug, scope)
        )

    @property
    def entrant(self) -> str:
        """What the board ranks, for a page to say."""
        return "team" if self.scope == names.TEAMS else "player"


async def readable_mode(viewer: Caller | None, game: str, mode: str) -> Rulebook | None:
    """A stranger cannot tell a private mode from one that does not exist."""
    if viewer is None:
        await restores.refuse_reader_during_hold()
    else:
        check_game(viewer, game)
    rulebook = await catalog.get(load_rulebook, game, mode)
    if viewer is None and not (rulebook and rulebook.rules.public):
        raise credential_needed()
    return rulebook


async def find_season(rulebook: Rulebook, name: str, now: datetime) -> SeasonInfo | None:
    """The season that exists under an ID or alias, looking also among those long archived."""
    season = rulebook.find(name, now)
    if season is not None and (season.id or season.ends_at is None or now < season.ends_at):
        return season
    stored = await catalog.get(load_season_info, rulebook.mode_id, season.slug if season else name)
    return stored or _unless_before_mode(rulebook, season)


async def find_scope(season: SeasonInfo | None, scope: str) -> str:
    """The scope that is meant, which for a country goes by its standard code.

    A board that was finalized under another code, such as `country-UK`, keeps its ID.
    """
    if countries.standard_scope(scope) == scope:
        return scope
    if season and season.is_sealed and await catalog.get(_has_results, season.id, scope):
        return scope
    return _standard_scope(scope)


def _has_results(season_id: int | None, scope: str) -> bool:
    return FinalEntry.objects.filter(board__season_id=season_id or 0, board__scope=scope).exists()


def _standard_scope(scope: str) -> str:
    if (standard := countries.standard_scope(scope)) is None:
        raise Problem("board_not_found", f"{scope} names no country. Use an ISO 3166-1 code.")
    return standard


async def resolve(viewer: Caller | None, board_id: str, now: datetime) -> Address:
    parts = game, mode, name, scope = _split(board_id)
    rulebook = await readable_mode(viewer, game, mode)
    if rulebook and rulebook.league and (own_group := own_group_id(viewer, board_id)):
        return await locate(own_group, now)
    season = await find_season(rulebook, name, now) if rulebook else None
    parts[-1] = await find_scope(season, scope)
    return _address(parts, rulebook, season)


def own_group_id(viewer: Caller | None, board_id: str) -> str | None:
    """If the ID asks for a player's own group, the same with the scope `league:PLAYER`."""
    *board, scope = parts = _split(board_id)
    if not _is_own_group(parts):
        return None
    if viewer is None:
        raise credential_needed()
    player_id = scope.partition(":")[2] or viewer.player_id
    if player_id is None:
        raise invalid("boardId", "must name the player if a key asks: …:league:PLAYER")
    if viewer.player_id not in (None, player_id):
        raise Problem("forbidden", "A player token finds only its own player's group.")
    return ":".join([*board, names.LEAGUE, names.opaque_id("playerId", player_id)])


def _is_own_group(parts: list[str]) -> bool:
    return parts[-1].partition(":")[0] == names.LEAGUE


async def locate(board_id: str, now: datetime) -> Address:
    """For a live feed, which answers for its viewers itself."""
    parts = game, mode, name, scope = _split(board_id)
    rulebook = await catalog.get(load_rulebook, game, mode)
    season = await find_season(rulebook, name, now) if rulebook else None
    if rulebook and season and rulebook.league_of(season) and _is_own_group(parts):
        # Until they have a group, it is a board that nobody is on.
        seat = await groups.seat_of(rulebook, season, scope.partition(":")[2])
        return Address.of(rulebook, season, seat.scope or names.LEAGUE)
    parts[-1] = await find_scope(season, scope)
    return _address(parts, rulebook, season)


def look_up(board_id: str, now: datetime) -> Address:
    """For a command, which has no viewer, no cache and no event loop."""
    parts = game, mode, name, scope = _split(board_id)
    rulebook, season = load_rulebook(game, mode), None
    if rulebook is not None:
        drawn = rulebook.find(name, now)
        stored = load_season_info(rulebook.mode_id, drawn.slug if drawn else name)
        season = stored or _unless_before_mode(rulebook, drawn)
    if not (season and _has_results(season.id, scope)):
        parts[-1] = _standard_scope(scope)
    return _address(parts, rulebook, season)


def _unless_before_mode(rulebook: Rulebook, season: SeasonInfo | None) -> SeasonInfo | None:
    return None if season is None or rulebook.predates_mode(season) else season


def _split(board_id: str) -> list[str]:
    parts = board_id.split(":", 3)
    if len(parts) < 2 or (":" in parts[-1] and not _is_own_group(parts)):
        raise Problem(
            "board_not_found", "A board ID is game:mode, then :season and :scope if wanted."
        )
    return parts + ["current", names.GLOBAL][len(parts) - 2 :]


def _address(parts: list[str], rulebook: Rulebook | None, season: SeasonInfo | None) -> Address:
    game, mode, season_name, scope = parts
    if rulebook is None:
        missing = f"The game {game} has no mode {mode}."
    elif season is None:
        missing = f"{rulebook} has no season {season_name}."
        if season_name == "current":
            missing = (
                f"{rulebook} has no season running. If one has ended, read {rulebook}:previous."
            )
        for every, calendar in rulebook.calendars.items():
            if calendar.starts_at > rulebook.created_at:
                missing += f" Its {every} schedule starts at {calendar.starts_at.isoformat()}."
    elif rulebook.league and _is_own_group(parts) and not rulebook.league_of(season):
        missing = f"{rulebook}:{season.slug} has no league. Name a season of the league's schedule."
    elif not rulebook.rules.has_scope(scope):
        missing = f"{rulebook} has no scope {scope}."
    else:
        return Address.of(rulebook, season, scope)
    raise Problem("board_not_found", missing)
