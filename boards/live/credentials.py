"""A live feed's credential: where a client may send it, and when it expires.

Besides keys and player tokens, a feed accepts the tokens with which console pages follow a board.
"""

import math
import time
from contextlib import suppress
from typing import Any

from django.core import signing

from boards.access import authentication, keys, tokens
from boards.access.authentication import BearerAuthentication, BearerScheme, Caller
from boards.catalog import catalog
from boards.models import Game, Role
from foundation.http import shapes
from foundation.http.messages import ApiRequest
from foundation.http.problems import Problem

# A console token cannot be revoked, so it expires soon. Asking for the next one checks permission.
CONSOLE_TTL_SECONDS = 120

_CONSOLE_PREFIX = b"frp_"
_CONSOLE_SALT = "flowrank.live-pass"


class _TokenQuery(shapes.Query):
    ignores_others = True

    token: str = ""


class LiveAuthentication(BearerAuthentication):
    """A browser cannot put a header on a WebSocket, so a token may be in the URL."""

    async def authenticate(self, request: ApiRequest) -> tuple[None, Caller] | None:  # type: ignore[override]
        credential = credential_of(request)
        return None if credential is None else (None, await identify(credential))


class LiveScheme(BearerScheme):
    target_class = LiveAuthentication
    name = "liveBearer"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        description = "A key or a player token. A token may instead be sent as `?token=`."
        return super().get_security_definition(auto_schema) | {"description": description}


def credential_of(request: ApiRequest) -> bytes | None:
    token = request.query(_TokenQuery).token
    if token.startswith(keys.KEY_START):
        detail = "A key must not be in a URL. Send it as Authorization: Bearer …, or use a token."
        raise Problem("unauthenticated", detail)
    return authentication.bearer(request) or token.encode() or None


async def identify(credential: bytes) -> Caller:
    if not credential.startswith(_CONSOLE_PREFIX):
        return await authentication.identify(credential)
    signed = credential.removeprefix(_CONSOLE_PREFIX).decode(errors="replace")
    with suppress(signing.BadSignature):
        game = signing.loads(signed, salt=_CONSOLE_SALT, max_age=CONSOLE_TTL_SECONDS)
        if caller := await catalog.get(_load_staff, game):
            return caller
    raise Problem("unauthenticated", "This console pass is unknown or has expired.")


def expiry_of(credential: bytes | None) -> float:
    """When the credential runs out by itself. Revoking it is noticed separately."""
    if credential is None or credential.startswith(keys.KEY_START.encode()):
        return math.inf
    if credential.startswith(_CONSOLE_PREFIX):
        return time.time() + CONSOLE_TTL_SECONDS
    return tokens.verify(credential).expires_at


def issue_console_token(game: str) -> str:
    return _CONSOLE_PREFIX.decode() + signing.dumps(game, salt=_CONSOLE_SALT)


def _load_staff(slug: str) -> Caller | None:
    """The holder of a console token sees what a key sees, hidden players included."""
    game = Game.objects.filter(slug=slug).first()
    if game is None:
        return None
    everything: frozenset[str] = frozenset()
    secret, prefix = bytes(game.secret), _CONSOLE_PREFIX.decode()
    return Caller(game.id, slug, secret, 0, prefix, Role.MODERATOR.value, everything, everything)
