from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.contrib.sessions.models import Session

from boards import audit, restores
from operations.management import arguments
from operations.management.base import FlowRankCommand


class Command(FlowRankCommand):
    help = (
        "Begin the hold that follows a restore. A restored dump begins it by itself; "
        "point-in-time recovery and disk snapshots need this, before the processes start."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--since",
            type=arguments.past_moment,
            metavar="TIME",
            help="the moment that the database went back to, in UTC unless it says "
            "(default: the last at which it saw a web process)",
        )

    def handle(self, *, since: datetime | None, **_: Any) -> None:
        Session.objects.all().delete()  # Users may have signed out after the backup.
        self.stdout.write(restores.describe(restores.begin_hold(audit.COMMAND_LINE, since)))
