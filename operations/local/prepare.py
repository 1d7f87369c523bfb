"""The start-up step that checks the stores, migrates, and makes the console's first account."""

import io
import os
import sys
from pathlib import Path

import django
from django.contrib.auth import get_user_model
from django.core.management import CommandError, call_command

from operations.local.data_dir import DataDir

ADMIN = "admin"
ADMIN_PASSWORD = "admin-password"
ADMIN_PASSWORD_WORKS = "admin-password-works"
RESTORED = "restored"
HOLD = "hold"
WARNINGS = "warnings"


def ensure_admin(data: DataDir) -> None:
    """Never resets a password, nor brings `admin` back while another superuser exists."""
    users = get_user_model().objects
    password = data.secret(ADMIN_PASSWORD)
    if admin := users.filter(username=ADMIN).first():
        works = admin.is_active and admin.check_password(password)
    elif works := not users.filter(is_superuser=True).exists():
        users.create_superuser(ADMIN, email=None, password=password)
    data.remember(ADMIN_PASSWORD_WORKS, "yes" if works else "")


def prepare(data: DataDir, backup: str, hold: bool) -> None:
    # This module runs as a program, and these can be imported only after `django.setup`.
    from boards import restores
    from operations.checks import SERVING

    if backup:
        call_command("restore", backup)
        data.remember(RESTORED, "yes")
    warnings = io.StringIO()
    call_command("migrate", interactive=False, skip_checks=False, stderr=warnings)
    call_command("check", deploy=True, tags=[SERVING], stdout=io.StringIO())
    data.remember(WARNINGS, warnings.getvalue())
    if hold:
        call_command("hold")
        data.remember(RESTORED, "yes")
    present = restores.present_hold()
    data.remember(HOLD, restores.describe(present) if present else "")
    ensure_admin(data)


if __name__ == "__main__":
    django.setup()
    try:
        prepare(DataDir(Path(os.environ["FLOWRANK_DATA"])), sys.argv[1], bool(sys.argv[2]))
    except CommandError as error:
        sys.exit(str(error))
