from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from operations.management.base import FlowRankCommand
from operations.production import backups


class Command(FlowRankCommand):
    help = "Write the whole database to a file, while the service runs."

    confirms_writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, in pg_dump's custom format")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            backups.back_up(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        self.stdout.write(f"Wrote {file}, {file.stat().st_size:,} bytes. Keep SECRET_KEY too.")
