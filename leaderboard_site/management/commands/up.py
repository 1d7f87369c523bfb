"""`flowrank up`."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from leaderboard_site.environment import DEFAULT_DATA_DIR
from leaderboard_site.local import install
from leaderboard_site.local.errors import StartError


class Command(BaseCommand):
    help = "Run the whole service on this machine, with a private PostgreSQL and Redis."

    # There is no database or secret key to check yet; the migration step runs the checks.
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--data",
            type=Path,
            metavar="DIR",
            default=os.environ.get("FLOWRANK_DATA") or DEFAULT_DATA_DIR,
            help=f"where the install lives (default: $FLOWRANK_DATA, or ./{DEFAULT_DATA_DIR})",
        )
        parser.add_argument(
            "--port", type=port, default=8000, help="the API's port on 127.0.0.1 (default: 8000)"
        )
        parser.add_argument(
            "--no-demo", action="store_true", help="set up no demo game and send no matches"
        )

    def handle(self, *args: Any, data: Path, port: int, no_demo: bool, **options: Any) -> None:
        try:
            install.run(data, port, with_demo=not no_demo, say=self.say)
        except StartError as error:
            raise CommandError(error) from None

    def say(self, message: str) -> None:
        # A closed terminal or pipe must not get in the way of a clean stop.
        with suppress(OSError):
            self.stdout.write(message)
            self.stdout.flush()


def port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65_535:
        raise ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
