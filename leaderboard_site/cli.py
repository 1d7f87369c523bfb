"""The `flowrank` command: `manage.py` under its installed name."""

import os
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, ManagementUtility

from leaderboard_site import environment
from leaderboard_site.celery import spare_the_collector
from leaderboard_site.http.problems import Problem
from leaderboard_site.local.data_dir import DataDir
from leaderboard_site.monitoring import publishing
from leaderboard_site.regions import fence
from leaderboard_site.stores.pooling import WrongRoute
from leaderboard_site.stores.postgres import DATABASE_DOWN

HELP = {
    "Run it": ("up", "serve", "migrate", "check", "regions"),
    "Back it up": ("backup", "restore", "hold", "resume"),
    "Set up a game": ("games", "keys", "apply"),
    "Move scores": ("import", "export", "consume", "aside", "gaps", "prune"),
    "Check boards": ("verify", "rebuild"),
    "Console accounts": ("createsuperuser", "changepassword", "staff"),
}


class FlowRankCommand(BaseCommand):
    """A command that works on an install, and reports a refusal in a line."""

    requires_system_checks: list[str] = []
    # With regions, it succeeds only once what it wrote has reached the standby.
    confirms_writes = True

    def run_from_argv(self, argv: list[str]) -> None:
        """A command may accept and apply events itself, and is then the only one to count them."""
        spare_the_collector()
        publishing.start()
        try:
            super().run_from_argv(argv)
        finally:
            publishing.publish_now()

    def execute(self, *args: Any, **options: Any) -> str | None:
        if not settings.DATABASE_URL:
            raise CommandError(
                "No install was found. Set FLOWRANK_DATA to the data directory of a running "
                "`flowrank up`, or set DATABASE_URL and REDIS_URL."
            )
        try:
            with fence.confirmed_afterwards() if self.confirms_writes else nullcontext():
                return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem.detail) from problem
        except WrongRoute as fault:
            raise CommandError(fault) from fault
        except DATABASE_DOWN as error:
            advice = _advice_if_stopped() or f"Is it running? {error}"
            raise CommandError(f"PostgreSQL is not answering. {advice}") from error


def _advice_if_stopped() -> str:
    data = DataDir(environment.data_dir())
    is_in_use = data.read_env().get("DATABASE_URL") == settings.DATABASE_URL
    if not is_in_use or any(data.run.glob("*.pid")):
        return ""
    return (
        f"The install in {data.root} is stopped. "
        "Start it with `flowrank up`, or name another in FLOWRANK_DATA."
    )


class Program(ManagementUtility):
    """Speaks of FlowRank where Django would give its own version, or every library's commands."""

    def execute(self) -> None:
        if self.argv[1:] in (["--version"], ["version"]):
            print(version("flowrank"))
        else:
            super().execute()

    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only or self.settings_exception:
            return super().main_help_text(commands_only)
        lines = [f"Usage: {self.prog_name} COMMAND [--help]"]
        for heading, names in HELP.items():
            lines += ["", heading]
            for name in names:
                summary = self.fetch_command(name).help.partition(". ")[0].removesuffix(".")
                lines.append(f"  {name:<17}{summary}")
        return "\n".join([*lines, "", f"`{self.prog_name} help --commands` adds Django's own."])


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "leaderboard_site.settings"
    spare_the_collector()  # Collections would otherwise interrupt the loading of the apps.
    Program().execute()
