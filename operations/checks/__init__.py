"""System checks that `serve`, `migrate`, `up` and `check --deploy` run.

What could lose an acknowledged event or give a wrong answer is an error, and stops the start.
What costs only time is a warning, as is a store that does not answer: it may be about to.
"""

from django.core import checks

from operations.checks import configuration, postgres, redis, second_install
from operations.regions.checks import check_regions

# `migrate` runs only those of START: it may prepare a database beside an install that is running.
START, SCHEMA, SERVING = "start", "schema", "serving"


def register() -> None:
    """Registers them all as deployment checks, so that other commands do not wait on a store."""
    for check in (
        configuration.check_secret_key,
        configuration.check_proxies,
        configuration.check_open_files,
        postgres.check_server,
        redis.check_server,
        second_install.check_sole_redis,
        check_regions,
    ):
        checks.register(check, START, deploy=True)
    checks.register(postgres.check_migrations, SCHEMA, deploy=True)
    checks.register(second_install.check_sole_database, SERVING, deploy=True)
