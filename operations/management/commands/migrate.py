"""`flowrank migrate`: Django's, made safe to run twice at once and beside live traffic."""

from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from psycopg.errors import LockNotAvailable

from boards.rules import interruptions
from foundation.stores import pooling, resumable_migrations
from foundation.stores.postgres import is_outage
from operations import checks
from scoring.history import partitions

# This advisory lock has one key, so it cannot collide with the two-key locks of boards/locks.py.
MIGRATING = int.from_bytes(b"flowrank")
# Every query on a table queues behind a migration that waits for it.
LOCK_PATIENCE = "3s"


class Command(migrate.Command):
    def check(self, *args: Any, **kwargs: Any) -> None:
        super().check(tags=[checks.START], include_deployment_checks=True)
        super().check(*args, **kwargs)

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except pooling.WrongRoute as fault:
            raise CommandError(fault) from fault
        except OperationalError as error:
            if isinstance(error.__cause__, LockNotAvailable):
                raise CommandError(
                    f"A table stayed in use for {LOCK_PATIENCE}, perhaps by a backup, so the "
                    "step that needs it was rolled back. Run this again."
                ) from error
            if is_outage(error):
                raise CommandError(f"PostgreSQL is not answering: {error}") from error
            raise

    def handle(self, *args: Any, **options: Any) -> None:
        with pooling.directly():  # The lock and the time limits go with the session.
            with connection.cursor() as cursor:
                cursor.execute("SET statement_timeout = 0; SET lock_timeout = 0")
                cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATING])
                cursor.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_PATIENCE])
            super().handle(*args, **options)
            resumable_migrations.forget_finished()
            executor = MigrationExecutor(connection)
            if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
                interruptions.notice()
                # A restored database may lack the partition that its next event needs.
                partitions.advance_if_due()
