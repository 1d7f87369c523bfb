"""The start-up step that migrates the database and makes the console's first account."""

import os
from pathlib import Path

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command

from leaderboard_site.local.data_dir import DataDir

ADMIN = "admin"
ADMIN_PASSWORD = "admin-password"
ADMIN_PASSWORD_WORKS = "admin-password-works"


def ensure_admin(data: DataDir) -> None:
    """Never resets a password, nor brings `admin` back while another superuser exists."""
    users = get_user_model().objects
    password = data.secret(ADMIN_PASSWORD)
    if admin := users.filter(username=ADMIN).first():
        works = admin.is_active and admin.check_password(password)
    elif works := not users.filter(is_superuser=True).exists():
        users.create_superuser(ADMIN, email=None, password=password)
    data.remember(ADMIN_PASSWORD_WORKS, "yes" if works else "")


if __name__ == "__main__":
    django.setup()
    call_command("migrate", interactive=False, skip_checks=False)
    ensure_admin(DataDir(Path(os.environ["FLOWRANK_DATA"])))
