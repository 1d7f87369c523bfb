"""The tokens with which the console's pages follow a board. Only the live feed accepts one."""

from django.core import signing

from boards.access.authentication import Caller
from boards.catalog import catalog
from boards.models import Game, Role
from foundation.http.problems import Problem

PREFIX = "frp_"
# It cannot be revoked, so it expires soon. Asking for the next one checks the user's permission.
TTL_SECONDS = 120

_SALT = "flowrank.live-pass"


def issue(game: str) -> str:
    return PREFIX + signing.dumps(game, salt=_SALT)


async def identify(credential: bytes) -> Caller:
    """The holder sees what a key sees, hidden players included."""
    signed = credential.decode(errors="replace").removeprefix(PREFIX)
    try:
        game = signing.loads(signed, salt=_SALT, max_age=TTL_SECONDS)
    except signing.BadSignature:
        game = None
    if game is None or (caller := await catalog.get(_load_staff, game)) is None:
        raise Problem("unauthenticated", "This console pass is unknown or has expired.")
    return caller


def _load_staff(slug: str) -> Caller | None:
    game = Game.objects.filter(slug=slug).first()
    if game is None:
        return None
    everything: frozenset[str] = frozenset()
    secret = bytes(game.secret)
    return Caller(game.id, slug, secret, 0, PREFIX, Role.MODERATOR.value, everything, everything)
