from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from boards import audit
from foundation.stores.files import is_in_memory
from operations.management import arguments
from operations.management.base import FlowRankCommand
from operations.management.progress import Display
from scoring.history import pruning


class Command(FlowRankCommand):
    help = (
        "Export old events to files and drop them, a whole partition at a time. Standings, "
        "results, the audit trail and the duplicate check stay as they are."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--before",
            type=arguments.past_moment,
            required=True,
            metavar="DATE",
            help="drop only events received before this date or time, in UTC unless it says",
        )
        parser.add_argument("--export", type=Path, metavar="DIR", help="where the files go")
        parser.add_argument(
            "--unarchived",
            action="store_true",
            help="also events of seasons that are not archived; nobody can then decide on them",
        )
        parser.add_argument("--dry-run", action="store_true", help="only say what would go")

    def handle(
        self, *, before: datetime, export: Path | None, unarchived: bool, dry_run: bool, **_: Any
    ) -> None:
        lines: Iterator[str]
        if dry_run:
            lines = (
                f"Would export and drop {each}: {pruning.event_count(each):,} events."
                for each in pruning.plan(before, unarchived=unarchived).partitions
            )
        elif export is None:
            raise CommandError("Name a directory with --export. Nothing is dropped uncopied.")
        elif is_in_memory(export):
            raise CommandError(
                f"{export} is kept in memory (a tmpfs), so the only copy of the events would be "
                "lost with it. Name a directory on a disk. Under Compose, that is /exports in the "
                "service `background`."
            )
        else:
            lines = self._prune(before, export, unarchived)
        if not sum(1 for _ in map(self.stdout.write, lines)):
            self.stdout.write("Nothing to prune.")
        if obstacle := pruning.plan(before, unarchived=unarchived).obstacle:
            self.stdout.write(f"The rest stays, since {obstacle}.")

    def _prune(self, before: datetime, export: Path, unarchived: bool) -> Iterator[str]:
        # A progress bar would get in the way of the lines that are printed between the partitions.
        show = Display(self.stderr, has_bars=False).progressed
        try:
            export.mkdir(mode=0o700, parents=True, exist_ok=True)
            for each in pruning.prune(
                audit.COMMAND_LINE, before, export, unarchived=unarchived, progress=show
            ):
                what = f"{each.event_count:,} events are in {each.path}" if each.path else "empty"
                kept = f" {each.kept_count:,} of them also stay." if each.kept_count else ""
                yield f"Dropped {each.partition}: {what}.{kept}"
        except OSError as error:
            raise CommandError(
                f"Cannot write to {export}: {error.strerror}. What was not exported has stayed."
            ) from None
