"""From a board ID in a URL to the board that it means, for a viewer who may see it."""

from datetime import datetime

import msgspec

from boards import names
from boards.access.authentication import Caller
from boards.access.permissions import check_game, credential_needed
from boards.catalog import catalog
from boards.ranking import index
from boards.rules.rulebook import Period, Rulebook, load_rulebook
from leaderboard_site.http.problems import Problem


class Address(msgspec.Struct, frozen=True):
    book: Rulebook
    season: Period
    scope: str
    board_id: str
    key_prefix: bytes

    @classmethod
    def of(cls, book: Rulebook, season: Period, scope: str) -> "Address":
        board_id = f"{book.game}:{book.mode}:{season.slug}:{scope}"
        return cls(book, season, scope, board_id, index.key_prefix(book.uid, season.slug, scope))


async def readable_mode(viewer: Caller | None, game: str, mode: str) -> Rulebook | None:
    """A stranger cannot tell a private mode from one that does not exist."""
    if viewer is not None:
        check_game(viewer, game)
    book = await catalog.get(load_rulebook, game, mode)
    if viewer is None and not (book and book.rules.public):
        raise credential_needed()
    return book


async def resolve(viewer: Caller | None, board_id: str, now: datetime) -> Address:
    parts = board_id.split(":")
    if not 2 <= len(parts) <= 4:
        raise _not_found("A board ID is game:mode, then :season and :scope if wanted.")
    game, mode, season_name, scope = parts + ["current", names.GLOBAL][len(parts) - 2 :]
    book = await readable_mode(viewer, game, mode)
    if book is None:
        raise _not_found(f"The game {game} has no mode {mode}.")
    season = book.find(season_name, now)
    if season is None or book.predates_mode(season):
        raise _not_found(f"{book} has no season {season_name}.")
    if not book.has_scope(scope):
        raise _not_found(f"{book} has no scope {scope}.")
    return Address.of(book, season, scope)


def _not_found(detail: str) -> Problem:
    return Problem("board_not_found", detail)
