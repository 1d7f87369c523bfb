import io
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from boards import audit
from boards.rules.manifest import applying, planning, reading
from boards.rules.manifest.faults import Refused
from leaderboard_site.cli import FlowRankCommand

# With this many, the wait of live submits nears a second.
MANY_MODES = 100


class Command(FlowRankCommand):
    help = "Make games, modes and manual seasons match a TOML file: all of it, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.toml")
        parser.add_argument(
            "--dry-run", action="store_true", help="show the difference and any conflicts only"
        )

    def handle(self, *, file: Path, dry_run: bool, **options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Not every locale has → or a title's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            games = planning.plan(reading.read(file))
            for game in games:
                for line in game.lines():
                    self.stdout.write(line)
            self._warn_of_waiting(games)
            self.stdout.flush()
            run = applying.rehearse if dry_run else applying.apply
            run(audit.COMMAND_LINE, games, datetime.now(UTC))
        except Refused as refused:
            heading = f"{file} cannot be applied, and nothing was changed."
            raise CommandError("\n  ".join([heading, *refused.faults])) from None
        if not any(game.is_change or any(mode.is_change for mode in game.modes) for game in games):
            self.stdout.write("Nothing to change.")
        else:
            self.stdout.write("Dry run: nothing was changed." if dry_run else "Applied.")

    def _warn_of_waiting(self, games: list[planning.GamePlan]) -> None:
        live = sum(mode.is_change for game in games for mode in game.modes if mode.stored)
        if live >= MANY_MODES:
            self.stdout.write(
                f"Applying changes {live:,} existing modes, whose submits wait until all are "
                "saved. On a busy install, apply it in parts."
            )
