"""`flowrank resume`."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from boards import audit, restores
from boards.rules import interruptions
from operations.carrying.everything import carry_over
from operations.carrying.old_database import Outcome
from operations.management.base import FlowRankCommand


class Command(FlowRankCommand):
    help = "End the hold that follows a restore."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--from",
            dest="old_url",
            metavar="DATABASE_URL",
            help="first carry over from the old database what no game server sends again: "
            "erasures, visibility, decisions, open reports, keys and console accounts",
        )
        parser.add_argument(
            "--keep-hold",
            action="store_true",
            help="with --from: carry over and stay on hold, as before events are sent again",
        )

    def handle(self, *, old_url: str | None, keep_hold: bool, **_: Any) -> None:
        if old_url == "" or (keep_hold and old_url is None):
            raise CommandError("Name the old database: --from DATABASE_URL.")
        interruptions.notice()
        if (hold := restores.present_hold()) is None:
            advice = (
                " To carry over now, run `flowrank hold --since TIME` first." if old_url else ""
            )
            self.stdout.write(f"No hold is on, so nothing was done.{advice}")
            return
        if old_url:
            self._show(carry_over(old_url, hold))
        if keep_hold:
            self.stdout.write("The hold is still on.")
        else:
            restores.resume(audit.COMMAND_LINE, hold.id)
            self.stdout.write(restores.RESUMED)

    def _show(self, outcome: Outcome) -> None:
        counts = [f"  {kind}: {count:,}" for kind, count in (+outcome.carried).items()]
        self.stdout.write("\n".join(["Carried over:", *(counts or ["  nothing new"])]))
        if outcome.left:
            self.stdout.write("\n  ".join(["Not carried over:", *outcome.left]))
