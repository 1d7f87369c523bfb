from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError, CommandParser

from boards import audit
from console.sign_in import second_factor
from operations.management.base import FlowRankCommand


class Command(FlowRankCommand):
    help = "Let a console user back in."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for name, does in [
            ("unlock", "Forget their wrong passwords and codes."),
            ("reset-second-factor", "Remove their authenticator app and recovery codes."),
        ]:
            actions.add_parser(name, help=does).add_argument("username")

    def handle(self, *, action: str, username: str, **options: Any) -> None:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f"There is no user {username}. Usernames are case-sensitive.")
        if action == "unlock":
            done = second_factor.unlock(audit.COMMAND_LINE, user)
            self.stdout.write(f"Unlocked {user}." if done else f"{user} was not locked out.")
        elif second_factor.turn_off(audit.COMMAND_LINE, user):
            self.stdout.write(f"The password alone now signs {user} in, until they enrol again.")
        else:
            self.stdout.write(f"{user} has no second factor.")
