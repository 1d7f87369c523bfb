"""`flowrank resume`."""

from typing import Any

from boards import audit, restores
from boards.rules import interruptions
from leaderboard_site.cli import FlowRankCommand


class Command(FlowRankCommand):
    help = "End the hold that follows a restore."

    def handle(self, **_: Any) -> None:
        interruptions.notice()
        if (hold := restores.present_hold()) is None:
            self.stdout.write("No hold is on, so nothing was done.")
            return
        restores.resume(audit.COMMAND_LINE, hold.id)
        self.stdout.write(restores.RESUMED)
