"""The `flowrank` command: `manage.py` under its installed name."""

import os

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "leaderboard_site.settings"
    execute_from_command_line()
