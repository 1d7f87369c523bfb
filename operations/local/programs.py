"""Finding PostgreSQL and Redis on this machine.

`python -m operations.local.programs` prints the names of those that are missing.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from operations.local.errors import StartError

OLDEST_POSTGRES = 15
OLDEST_REDIS = 7

# Packages keep PostgreSQL's server programs off PATH.
PACKAGE_DIRS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


def postgres_bin(major: int | None = None) -> Path:
    """The directory of that major version's programs, or of the newest."""
    found: dict[int, Path] = {}
    for version, program in _installed("postgres"):
        found.setdefault(version, program.resolve().parent)
    if major is not None and major not in found:
        raise StartError(
            f"This install's database was made by PostgreSQL {major}, which is not installed. "
            "Install that version, or upgrade the database with pg_upgrade."
        )
    if max(found, default=0) < OLDEST_POSTGRES:
        raise StartError(
            f"PostgreSQL {OLDEST_POSTGRES} or later is not installed. Install it (`apt install "
            "postgresql`, `brew install postgresql@17`), or set DATABASE_URL to a server of yours."
        )
    return found[major or max(found)]


def postgres_client(name: str, major: int) -> Path | None:
    """Finds the oldest client that is at least version `major`. An older one refuses to run."""
    usable = [found for found in _installed(name) if found[0] >= major]
    return min(usable, key=lambda found: found[0])[1] if usable else None


def redis_server() -> Path:
    for name in ("redis-server", "valkey-server"):
        for version, program in _installed(name):
            if version >= OLDEST_REDIS:
                return program
    raise StartError(
        f"Redis {OLDEST_REDIS} or later (or Valkey) is not installed. Install it (`apt install "
        "redis-server`, `brew install redis`), or set REDIS_URL to a server of yours."
    )


def _installed(name: str) -> Iterator[tuple[int, Path]]:
    """Each copy of the program that runs, with its major version; those on PATH first."""
    directories = [Path(entry).absolute() for entry in os.get_exec_path()]
    directories += [match for pattern in PACKAGE_DIRS for match in Path("/").glob(pattern)]
    for directory in directories:
        program = directory / name
        if os.access(program, os.X_OK):
            try:
                answer = subprocess.run([program, "--version"], capture_output=True, timeout=10)
            except (OSError, subprocess.TimeoutExpired):
                continue
            if version := re.search(rb"(?:\) |v=)(\d+)", answer.stdout):
                yield int(version[1]), program


if __name__ == "__main__":
    for server, find in (("postgres", postgres_bin), ("redis", redis_server)):
        try:
            find()
        except StartError:
            print(server)
