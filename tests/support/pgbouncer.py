"""A real PgBouncer on loopback, with a database name for each way of pooling."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from operations.local import ports
from tests.support.waiting import eventually

POOLS = {
    "transaction": "pool_mode=transaction",
    "session": "pool_mode=session pool_size=20",
    "statement": "pool_mode=statement",
    "careless": "pool_mode=transaction connect_query='SET synchronous_commit = off'",
}


class PgBouncer:
    def __init__(self, directory, database_url, settings):
        self._server = conninfo_to_dict(database_url)
        self._direct = urlsplit(database_url)
        self.port = ports.any_free()
        self._config = directory / "pgbouncer.ini"
        target = "host={host} port={port} dbname={dbname}".format(**self._server)
        settings = {
            "listen_addr": ports.HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": directory / "users",
            "admin_users": self._server["user"],
            "max_client_conn": 500,
            "log_connections": 0,
            "log_disconnections": 0,
        } | settings
        lines = ["[databases]", *(f"{name} = {target} {pool}" for name, pool in POOLS.items())]
        lines += ["[pgbouncer]", *(f"{name} = {value}" for name, value in settings.items())]
        self._config.write_text("\n".join(lines) + "\n")
        (directory / "users").write_text('"{user}" "{password}"\n'.format(**self._server))

    def url(self, pool="transaction"):
        login = self._direct.netloc.rpartition("@")[0]
        return f"postgresql://{login}@{ports.HOST}:{self.port}/{pool}"

    def start(self):
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        assert program, "pgbouncer is missing: `scripts/test tests/scale` installs it."
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._process = subprocess.Popen([program, self._config], user=user)
        eventually(self._answers)

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.show("VERSION")

    def show(self, what):
        rows = psycopg.rows.dict_row
        with psycopg.connect(self.url("pgbouncer"), autocommit=True, row_factory=rows) as console:
            return psycopg.ClientCursor(console).execute(f"SHOW {what}").fetchall()

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def pgbouncer(database_url, **settings):
    with tempfile.TemporaryDirectory(prefix="flowrank-pgbouncer-") as directory:
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
        pooler = PgBouncer(Path(directory), database_url, settings)
        pooler.start()
        try:
            yield pooler
        finally:
            pooler.kill()
