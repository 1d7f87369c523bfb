from typing import Any

from django.core.management.base import CommandParser

from boards import audit
from boards.models import Game
from boards.rules.games import save_game
from operations.management.base import FlowRankCommand


class Command(FlowRankCommand):
    help = "Create and list games."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Create a game, unless it exists.")
        create.add_argument("game", help="its ID, such as arena-clash")
        create.add_argument("--title")
        actions.add_parser("list", help="List the games.")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            for game in Game.objects.all():
                self.stdout.write(game.slug)
            return
        game, created = save_game(audit.COMMAND_LINE, options["game"], options["title"])
        self.stdout.write(f"Created the game {game}." if created else f"The game {game} exists.")
