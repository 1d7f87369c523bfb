"""What the `flowrank` commands that work on an install have in common."""

from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from foundation import environment
from foundation.http.problems import Problem
from foundation.monitoring import publishing
from foundation.regions import fence
from foundation.stores.pooling import WrongRoute
from foundation.stores.postgres import DATABASE_DOWN
from foundation.workers.app import shorten_garbage_collections
from operations.local.data_dir import DataDir


class FlowRankCommand(BaseCommand):
    """A command that works on an install, and reports a refusal in a line."""

    requires_system_checks: list[str] = []
    # With regions, the command succeeds only once its writes have reached the standby.
    confirms_writes = True

    def run_from_argv(self, argv: list[str]) -> None:
        """Publishes metrics, since a command may accept and apply events by itself."""
        shorten_garbage_collections()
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
