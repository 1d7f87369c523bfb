"""deploy/backup and deploy/restore on a real PostgreSQL, with a stand-in for `docker`."""

import os
import shutil
import stat
import subprocess
from urllib.parse import urlsplit

import psycopg
import pytest
from django.conf import settings

from operations.local import programs
from tests.operations.production.deployment import DEPLOY, make_env, new_database

# `exec -T postgres PROGRAM -U flowrank …` runs here. Any other call is only noted.
DOCKER = """#!/bin/sh
[ "$2" = exec ] || { echo "$2" >>calls; exit; }
program=$5; shift 7
exec "$POSTGRES_PROGRAMS/$program" "$@"
"""


class Compose:
    def __init__(self, directory):
        self.directory = directory
        self._server = urlsplit(settings.DATABASE_URL)
        for script in ("backup", "restore"):
            shutil.copy(DEPLOY / script, directory)
        (directory / "docker").write_text(DOCKER)
        (directory / "docker").chmod(0o700)
        make_env(directory)

    def name_database(self, name):
        with (self.directory / ".env").open("a") as env:
            env.write(f"DATABASE_NAME={name}\n")

    def query(self, statement):
        named = (self.directory / ".env").read_text().rpartition("DATABASE_NAME=")[2].strip()
        with psycopg.connect(settings.DATABASE_URL, dbname=named) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def run(self, script, file):
        with psycopg.connect(settings.DATABASE_URL) as connection:
            major = connection.info.server_version // 10_000
        environment = {
            "PATH": f"{self.directory}:{os.environ['PATH']}",
            "POSTGRES_PROGRAMS": programs.postgres_client("pg_dump", major).parent,
            "PGHOST": self._server.hostname,
            "PGPORT": str(self._server.port),
            "PGUSER": self._server.username,
            "PGPASSWORD": self._server.password,
        }
        return subprocess.run([self.directory / script, file], env=environment).returncode


@pytest.fixture
def compose(tmp_path):
    compose, name = Compose(tmp_path), tmp_path.name
    new_database(settings.DATABASE_URL, name)
    compose.name_database(name)
    compose.query("CREATE TABLE kept AS SELECT 7")
    return compose


def test_failed_backup_leaves_the_last_good_one_and_no_other_file(compose, tmp_path):
    good = tmp_path / "good.dump"
    assert compose.run("backup", good) == 0
    assert stat.S_IMODE(good.stat().st_mode) == 0o600
    content = good.read_bytes()
    compose.name_database("missing")
    assert [compose.run("backup", file) for file in (good, tmp_path / "next.dump")] == [1, 1]
    assert (list(tmp_path.glob("*.dump*")), good.read_bytes()) == ([good], content)


def test_restore_switches_databases_only_once_the_backup_has_loaded(compose, tmp_path):
    whole, cut_short = tmp_path / "whole.dump", tmp_path / "cut-short.dump"
    compose.run("backup", whole)
    cut_short.write_bytes(whole.read_bytes()[:-20])
    compose.query("INSERT INTO kept VALUES (8)")
    databases = compose.query("SELECT datname FROM pg_database ORDER BY 1")

    assert compose.run("restore", cut_short) == 1
    assert compose.query("TABLE kept") == [(7,), (8,)]
    assert compose.query("SELECT datname FROM pg_database ORDER BY 1") == databases
    assert "stop" not in (tmp_path / "calls").read_text()

    assert compose.run("restore", whole) == 0
    assert compose.query("TABLE kept") == [(7,)]
    assert "stop" in (tmp_path / "calls").read_text()

    compose.query("CREATE TABLE made_after_the_restore ()")
    compose.run("backup", tmp_path / "later.dump")
    assert b"made_after_the_restore" in (tmp_path / "later.dump").read_bytes()
