"""API keys. Only a key's SHA-256 is stored; with 192 random bits it needs no slow hash."""

import hashlib
import secrets
from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from boards import audit, names
from boards.models import ApiKey, Game, Role
from leaderboard_site.http.problems import Problem, invalid

KEY_START = "frk_"
PREFIX_LENGTH = len(KEY_START) + 12


def digest_of(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


@transaction.atomic
def create_key(
    actor: audit.Actor,
    game: Game,
    role: str,
    *,
    name: str = "",
    modes: Sequence[str] = (),
    scopes: Sequence[str] = (),
) -> tuple[ApiKey, str]:
    """The stored row, and the key itself, which cannot be had again."""
    if (modes or scopes) and role != Role.SERVER:
        raise invalid("role", "must be server for a key that is limited to modes or scopes")
    key = KEY_START + secrets.token_hex(6 + 24)
    row = ApiKey.objects.create(
        game=game,
        role=Role(role),
        name=names.display_name("name", name),
        prefix=key[:PREFIX_LENGTH],
        digest=digest_of(key.encode()),
        modes=[names.slug("modes", mode) for mode in modes],
        scopes=[names.slug("scopes", scope) for scope in scopes],
    )
    audit.record(
        actor, game.id, "key.create", row.prefix, role=role, modes=row.modes, scopes=row.scopes
    )
    return row, key


@transaction.atomic
def revoke_key(actor: audit.Actor, game: Game, key_or_id: str) -> ApiKey:
    """Ends the key, and every player token that it minted."""
    prefix = key_or_id[:PREFIX_LENGTH]
    row = game.keys.select_for_update().filter(prefix=prefix).first()
    if row is None:
        raise Problem("not_found", f"{game} has no key {prefix}. Run: flowrank keys list {game}")
    if row.revoked_at is None:
        row.revoked_at = timezone.now()
        row.save(update_fields=["revoked_at"])
        audit.record(actor, game.id, "key.revoke", prefix)
    return row
