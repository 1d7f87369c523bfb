"""Dumping and restoring the database, with PostgreSQL's own programs."""

import os
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from foundation.stores.pooling import require_session
from foundation.stores.postgres import driver_connection
from operations.local import programs


def back_up(path: Path) -> None:
    """Dumps one snapshot while scores go on. The file, of mode 0600, appears only when whole."""
    if path.exists():
        raise CommandError(f"{path} exists. Choose another name, or remove it.")
    with NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as draft:
        try:
            # The default level takes most of a backup's time, for a file that is little smaller.
            _run("pg_dump", "--format=custom", "--compress=1", stdout=draft)
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def restore(path: Path) -> None:
    """Loads all of the dump or none. The database must be empty, so that no data is destroyed."""
    if connection.introspection.table_names():
        raise CommandError(
            f"The database {connection.settings_dict['NAME']} is not empty. Restore into a new "
            "one: name it in DATABASE_URL, or give `up` a new directory with --data."
        )
    with path.open("rb") as dump:
        _run("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", stdin=dump)
    with connection.cursor() as cursor:
        # Migrating recognises a restored dump of release 0.1.0 by the object IDs in these names.
        # The new database could have the same IDs by chance, so the names are changed.
        cursor.execute("UPDATE boards_databaserun SET name = name || '-restored'")
        cursor.execute("SET LOCAL statement_timeout = 0; ANALYZE")  # A dump holds no statistics.


def _run(
    name: str, *options: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
) -> None:
    require_session()  # In a pool, these programs would leave their settings to other clients.
    major = driver_connection().info.server_version // 10_000
    program = programs.postgres_client(name, major)
    if program is None:
        raise CommandError(f"Install {name} {major} or later: `apt install postgresql-client`.")
    # Other users can read a command line, so the password goes in the environment.
    address = conninfo_to_dict(settings.DIRECT_DATABASE_URL or settings.DATABASE_URL)
    password = address.pop("password", None)
    done = subprocess.run(
        [program, *options, "--no-password", f"--dbname={make_conninfo('', **address)}"],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
    )
    if done.returncode != 0:
        raise CommandError(f"{name} failed: {done.stderr.decode(errors='replace').strip()}")
