from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.template.defaultfilters import pluralize

from operations.management.upkeep import UpkeepCommand
from scoring.models import UpkeepJob


class Command(UpkeepCommand):
    help = (
        "Hold the index against the standings, those against the events, and final results "
        "against their checksums. Exits with 1 if something differs."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--repair", action="store_true", help="also repair what differs")

    def handle(self, *, board: str | None, repair: bool, **_: Any) -> None:
        checked = drifted = unsound = 0
        for job, is_sound in self.run_jobs(board, UpkeepJob.REPAIR if repair else UpkeepJob.VERIFY):
            checked += 1
            drifted += bool(job.findings.counts)
            unsound += not is_sound
        seasons = f"{checked:,} season{pluralize(checked)}"
        if unsound:
            advice = "is not repaired" if repair else "was found. --repair fixes it at once"
            raise CommandError(f"Drift in {unsound:,} of {seasons} {advice}.")
        if drifted:
            self.stdout.write(f"Repaired the drift in {drifted:,} of {seasons}.")
        else:
            self.stdout.write(f"No drift in {seasons}.")
