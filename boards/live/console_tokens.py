"""Passes, with which the console's pages watch a board. Only the live feed takes one."""

from django.core import signing

from boards.access.authentication import Caller
from boards.catalog import catalog
from boards.models import Game, Role
from foundation.http.problems import Problem

PASS_START = "frp_"
# A pass cannot be revoked, so it is short. The page asks for the next under its own permission.
TTL_SECONDS = 120

_SALT = "flowrank.live-pass"


def issue(game: str) -> str:
    return PASS_START + signing.dumps(game, salt=_SALT)


async def identify(credential: bytes) -> Caller:
    """Its holder sees what a key sees."""
    signed = credential.decode(errors="replace").removeprefix(PASS_START)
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
    return Caller(
        game.id, slug, secret, 0, PASS_START, Role.MODERATOR.value, everything, everything
    )
