"""A cursor is an entry's position, encrypted so that it cannot give a hidden player away."""

import base64

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from django.utils.crypto import salted_hmac

from boards.names import MAX_ID_BYTES
from boards.ranking.ordering import PAST, PUBLIC
from boards.reads.address import Address
from boards.reads.queries import NearBound
from foundation.http.problems import invalid

FORWARD, BACK = b">", b"<"


def seal(address: Address, direction: bytes, member: bytes) -> str:
    ordering = address.rulebook.ordering
    position = ordering.position(member)
    if ordering.visibility(member) != PUBLIC:  # Even the length of their ID stays hidden.
        position = position.ljust(ordering.key_length + MAX_ID_BYTES + 1, b"\0")
    sealed = _cipher(address).encrypt(direction + position, [address.key_prefix])
    return base64.urlsafe_b64encode(sealed).rstrip(b"=").decode()


def unseal(address: Address, cursor: str, limit: int) -> NearBound:
    try:
        sealed = base64.urlsafe_b64decode(cursor + "==")
        plain = _cipher(address).decrypt(sealed, [address.key_prefix])
    except (ValueError, InvalidTag):
        raise invalid("cursor", f"is not one that {address.board_id} gave out") from None
    position = address.rulebook.ordering.position(plain[1:])
    if plain[:1] == FORWARD:
        return NearBound(position + PAST, 0, limit)
    return NearBound(position, limit, 0)


def _cipher(address: Address) -> AESSIV:
    """AES-SIV needs no nonce, so every process gives the same cursor for the same position."""
    secret = address.rulebook.game_secret
    return AESSIV(salted_hmac("flowrank.cursor", "", secret, algorithm="sha256").digest())
