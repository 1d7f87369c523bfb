"""Fills a database of release 0.1.0 by SQL, and times `flowrank migrate` on it."""

import argparse
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks import sql_load
from benchmarks.report import Figure, Outcome, print_report, progress
from benchmarks.stack import FLOWRANK
from foundation.stores.postgres import Statements
from operations.local import python
from operations.local.stores import private_stores

sql = Statements(__file__)

# The tables, their indexes, the files in which those are sorted, and the upgrade's WAL.
DISK_BYTES_A_PLAYER = 1_000
PLAYERS_IN_A_TEAM = 100
# `flowrank migrate` takes one app at a time, and adds permissions for today's models afterwards.
MIGRATE_TO_FIRST_RELEASE = """
import django
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
django.setup()
executor = MigrationExecutor(connection)
targets = dict(executor.loader.graph.leaf_nodes()) | {
    "boards": "0002_functions_and_storage", "scoring": "0002_partitions_and_views",
    "moderation": "0001_initial", "regions": "0001_initial",
}
del targets["console"]
executor.migrate(list(targets.items()))
"""


def load(data: Path, players: int, environment: dict[str, str]) -> None:
    params = {"players": players, "team_size": PLAYERS_IN_A_TEAM}
    with ThreadPoolExecutor() as pool, sql_load.postgres_alone(data) as url:
        command = [sys.executable, "-c", MIGRATE_TO_FIRST_RELEASE]
        subprocess.run(command, env=environment | {"DATABASE_URL": url}, check=True)
        with psycopg.connect(url, autocommit=True, cursor_factory=psycopg.ClientCursor) as line:
            line.execute(sql.text("game"), params)
            filling = [
                pool.submit(sql_load.fill, url, table, sql.text(table), params)
                for table in ("boards_standing", "boards_player", "scoring_event")
            ]
            for each in filling:
                each.result()
            line.execute("CHECKPOINT")


def measure(data: Path, players: int, environment: dict[str, str]) -> Outcome:
    outcome = Outcome()
    with private_stores(data) as stores:
        urls = {"DATABASE_URL": stores.database_url, "REDIS_URL": stores.redis_url}
        with psycopg.connect(stores.database_url, autocommit=True) as line:
            (before,) = line.execute(sql.text("counts_before"), {})
            began = time.perf_counter()
            subprocess.run([*FLOWRANK, "migrate"], env=environment | urls, check=True)
            seconds = time.perf_counter() - began
            (after,) = line.execute(sql.text("counts_after"), {})
    in_uk, teams = before
    outcome.figures.append(Figure("flowrank migrate, s", seconds))
    outcome.notes.append(f"{teams:,} teams moved, and {in_uk:,} players went from UK to GB.")
    if after != (expected := (players, in_uk, in_uk, teams, teams, players)):
        outcome.faults.append(f"`counts_after` of upgrade.sql gave {after}, not {expected}.")
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.upgrade", description=__doc__)
    parser.add_argument("--players", type=int, default=1_000_000, help="(%(default)s)")
    players = parser.parse_args().players
    if players < PLAYERS_IN_A_TEAM:
        parser.error(f"--players must be at least {PLAYERS_IN_A_TEAM}")
    # A terminated run must still stop the servers that it started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="flowrank-") as directory:
        data = Path(directory, "data")
        if (needed := players * DISK_BYTES_A_PLAYER) > shutil.disk_usage(directory).free:
            sys.exit(f"This needs {needed / 1e9:.0f} GB. Set TMPDIR to a disk that has that free.")
        environment = python.environment() | {
            "FLOWRANK_DATA": str(data),
            "SECRET_KEY": secrets.token_urlsafe(50),
            "DIRECT_DATABASE_URL": "",
        }
        progress(f"Loading {players:,} players by SQL")
        load(data, players, environment)
        outcome = measure(data, players, environment)
    print_report(
        [f"{players:,} players on two boards, {os.cpu_count()} cores"], {"upgrade": outcome}
    )
    sys.exit(0 if outcome.passed else 1)


if __name__ == "__main__":
    main()
