from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from boards import restores
from operations.management.base import FlowRankCommand
from operations.production import backups


class Command(FlowRankCommand):
    help = "Load a backup into the empty database that DATABASE_URL names."

    confirms_writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="what `flowrank backup` or pg_dump -Fc wrote")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            backups.restore(file)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        self.stdout.write(
            f"Restored {file}. Run `flowrank migrate`, then start the processes. They will hold "
            f"seasons, rewards and players' reads. {restores.WHAT_TO_DO}"
        )
