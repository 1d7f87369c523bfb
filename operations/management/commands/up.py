from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from foundation.environment import DEFAULT_DATA_DIR, data_dir
from operations.local import install
from operations.local.errors import StartError
from operations.management import arguments


class Command(BaseCommand):
    help = "Run the whole service on this machine, with a private PostgreSQL and Redis."

    # There is no database or secret key to check yet; the migration step runs the checks.
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--data",
            type=Path,
            metavar="DIR",
            default=data_dir(),
            help=f"where the install lives (default: $FLOWRANK_DATA, or ./{DEFAULT_DATA_DIR})",
        )
        parser.add_argument(
            "--port",
            type=arguments.port,
            default=8000,
            help="the API's port on 127.0.0.1 (default: 8000)",
        )
        parser.add_argument(
            "--no-demo", action="store_true", help="set up no demo game and send no matches"
        )
        parser.add_argument(
            "--restore",
            type=Path,
            metavar="FILE",
            help="fill a new install from this backup; it never runs the demo",
        )
        parser.add_argument(
            "--hold",
            action="store_true",
            help="begin the hold that follows a restore, for data that was put back by other means",
        )

    def handle(
        self, *, data: Path, port: int, no_demo: bool, restore: Path | None, hold: bool, **_: Any
    ) -> None:
        options = install.Options(port, not no_demo, restore and restore.absolute(), hold)
        try:
            install.run(data, options, self.say)
        except StartError as error:
            raise CommandError(error) from None

    def say(self, message: str) -> None:
        # A closed terminal or pipe must not get in the way of a clean stop.
        with suppress(OSError):
            self.stdout.write(message)
            self.stdout.flush()
