"""Who is signed in, and which games they may see."""

from typing import TypeVar, cast

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from boards import audit
from boards.access.authentication import Caller
from boards.models import Game, Role, StaffAccess

Row = TypeVar("Row", bound=Model)


def actor(request: HttpRequest) -> audit.Actor:
    return audit.staff_actor(request.user.get_username())


def is_limited(request: HttpRequest) -> bool:
    return _access(request).exists()


def visible(request: HttpRequest, rows: QuerySet[Row], game_path: str) -> QuerySet[Row]:
    """The rows of the user's games. `game_path` leads from a row to its game's row ID."""
    # A user who is limited to no games gives [None], and one with no limit gives [].
    game_ids = list(_access(request).values_list("games", flat=True))
    return rows.filter(**{f"{game_path}__in": game_ids}) if game_ids else rows


def games(request: HttpRequest) -> QuerySet[Game]:
    return visible(request, Game.objects.all(), "id")


def reader(game: Game) -> Caller:
    """Staff read what a moderator's key reads. There is no such key, so never write with this."""
    return Caller(
        game_id=game.id,
        game=game.slug,
        game_secret=bytes(game.secret),
        key_id=0,
        key_prefix="",
        role=Role.MODERATOR,
        modes=frozenset(),
        scopes=frozenset(),
    )


def _access(request: HttpRequest) -> QuerySet[StaffAccess]:
    return StaffAccess.objects.filter(user_id=cast(int, request.user.pk))
