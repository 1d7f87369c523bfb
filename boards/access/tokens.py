"""Player tokens: short-lived JWTs that a key mints for one player."""

import functools
import time
from datetime import UTC, datetime
from typing import NamedTuple

import jwt
from django.utils.crypto import salted_hmac

from leaderboard_site.http.problems import Problem

DEFAULT_TTL_SECONDS = 3600
MAX_TTL_SECONDS = 7 * 86400


class Claims(NamedTuple):
    key_prefix: str
    player_id: str
    expires_at: int
    minted_at: float


def mint(game: str, key_prefix: str, player_id: str, ttl_seconds: int) -> tuple[str, datetime]:
    now = time.time()  # With its fraction, to tell a token from before an erasure from one after.
    expires_at = int(now) + ttl_seconds
    claims = {"game": game, "sub": player_id, "key": key_prefix, "iat": now, "exp": expires_at}
    token = jwt.encode(claims, _signing_key(), algorithm="HS256")
    return token, datetime.fromtimestamp(expires_at, UTC)


def verify(token: bytes) -> Claims:
    claims = _signed_claims(token)
    if claims.expires_at <= time.time():
        raise Problem("unauthenticated", "This player token has expired. Mint a new one.")
    return claims


@functools.lru_cache(maxsize=50_000)
def _signed_claims(token: bytes) -> Claims:
    """Remembered, so the expiry is checked apart, on each use."""
    try:
        claims = jwt.decode(
            token,
            _signing_key(),
            algorithms=["HS256"],
            options={"verify_exp": False, "verify_iat": False},
        )
    except jwt.InvalidTokenError:
        raise Problem("unauthenticated", "This is neither a key nor a player token.") from None
    return Claims(claims["key"], claims["sub"], claims["exp"], claims["iat"])


@functools.cache
def _signing_key() -> bytes:
    return salted_hmac("flowrank.player-token", "", algorithm="sha256").digest()
