"""A live feed's credential: where a client may send it, and when it expires."""

import math
import time
from typing import Any

from boards.access import authentication, keys, tokens
from boards.access.authentication import BearerAuthentication, BearerScheme, Caller
from boards.live import console_tokens
from foundation.http import shapes
from foundation.http.messages import ApiRequest
from foundation.http.problems import Problem

_CONSOLE_PREFIX = console_tokens.PREFIX.encode()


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
    if credential.startswith(_CONSOLE_PREFIX):
        return await console_tokens.identify(credential)
    return await authentication.identify(credential)


def expiry_of(credential: bytes | None) -> float:
    """When the credential runs out by itself. Revoking it is noticed separately."""
    if credential is None or credential.startswith(keys.KEY_START.encode()):
        return math.inf
    if credential.startswith(_CONSOLE_PREFIX):
        return time.time() + console_tokens.TTL_SECONDS
    return tokens.verify(credential).expires_at
