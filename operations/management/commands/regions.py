from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection

from foundation.stores.pooling import direct_connection
from operations.management.base import FlowRankCommand
from operations.regions import promotion, status


class Command(FlowRankCommand):
    help = "Show which region owns writes, or change it."

    confirms_writes = False

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("status", help="Show the owner, the standby and the lag.")
        promote = actions.add_parser("promote", help="Make this region the owner.")
        promote.add_argument(
            "--accept-loss", action="store_true", help="even if it may lack acknowledged writes"
        )
        actions.add_parser("release", help="Let the owner go on without its standby.")

    def handle(self, *, action: str, **options: Any) -> None:
        if settings.REGION not in settings.REGIONS:
            raise CommandError("This install is in no region. Set REGION, and list it in REGIONS.")
        with connection.wrap_database_errors:
            line = direct_connection()
            line.autocommit = True
            with line:
                if action == "promote":
                    texts = promotion.promote(line, accept_loss=options["accept_loss"])
                else:
                    texts = {"status": status.describe, "release": promotion.release}[action](line)
                for text in texts:
                    self.stdout.write(text)
