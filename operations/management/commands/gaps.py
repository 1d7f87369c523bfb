import json
from typing import Any

from django.core.management.base import CommandParser

from boards import audit
from boards.rules.games import find_game
from operations.management.arguments import count
from operations.management.base import FlowRankCommand
from scoring.consuming import positions


class Command(FlowRankCommand):
    help = "List and dismiss the ranges of messages that Kafka deleted before `consume` read them."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="Print them as JSON Lines.").add_argument("game")
        dismiss = actions.add_parser("dismiss", help="End their alert. They stay in the list.")
        dismiss.add_argument("game")
        dismiss.add_argument("--id", type=count, nargs="+", required=True, dest="ids")

    def handle(self, *, action: str, **options: Any) -> None:
        game = find_game(options["game"])
        if action == "dismiss":
            dismissed = positions.dismiss_gaps(audit.COMMAND_LINE, game.id, options["ids"])
            self.stdout.write(f"Dismissed {dismissed:,}.")
            return
        for gap in positions.find_gaps(game.id):
            shown = {
                "id": gap.id,
                "topic": gap.topic,
                "partition": gap.partition,
                "firstOffset": gap.first_offset,
                "lastOffset": gap.last_offset,
                "sentAfter": gap.sent_after,
                "sentBefore": gap.sent_before,
                "foundAt": gap.found_at,
                "dismissedAt": gap.dismissed_at,
            }
            self.stdout.write(json.dumps(shown, default=lambda moment: moment.isoformat()))
