"""Carries over what controls access: API keys, private modes and console accounts."""

from datetime import UTC, datetime

from django.contrib.auth.models import User

from boards import audit
from boards.access import account_trail
from boards.access.keys import revoke_key
from boards.models import ApiKey
from operations.carrying.old_database import Carrying, CarryReport, OldDatabase
from scoring.editing.modes import save_mode


def carry_keys(carrying: Carrying) -> None:
    """Keys made after the backup come too, since game servers hold them."""
    game, carried = carrying.game, carrying.outcome.carried
    for old in carrying.rows("keys"):
        fields = old._asdict() | {"game": game, "revoked_at": None}
        key, is_new = ApiKey.objects.get_or_create(prefix=old.prefix, defaults=fields)
        if is_new:
            audit.record(audit.COMMAND_LINE, game.id, "key.create", key.prefix, role=key.role)
            carried["new keys"] += 1
        if old.revoked_at and not key.revoked_at:
            revoke_key(audit.COMMAND_LINE, game, key.prefix)
            carried["revoked keys"] += 1


def carry_private_modes(carrying: Carrying) -> None:
    private = [row.slug for row in carrying.rows("private_modes")]
    for mode in carrying.game.modes.filter(slug__in=private, rules__public=True):
        save_mode(audit.COMMAND_LINE, mode.game_id, mode.slug, {"public": False}, datetime.now(UTC))
        carrying.outcome.carried["modes made private"] += 1


def carry_staff(old: OldDatabase, backup_at: datetime, outcome: CarryReport) -> None:
    """Copies passwords, and removes access that the old database removed. It never grants any."""
    accounts = {row.username: row for row in old.rows("staff")}
    for user in User.objects.filter(date_joined__lte=backup_at):
        account = accounts.get(user.username)
        wanted = {"is_active": False}
        if account:
            flags = ("is_active", "is_staff", "is_superuser")
            wanted = {flag: getattr(user, flag) and getattr(account, flag) for flag in flags}
            wanted["password"] = account.password
        if any(getattr(user, name) != value for name, value in wanted.items()):
            User.objects.filter(id=user.id).update(**wanted)
            account_trail.record(audit.COMMAND_LINE, user, "user.update")
            outcome.carried["changed console accounts"] += 1
