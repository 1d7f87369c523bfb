"""Every stored release must upgrade to this code. CONTRIBUTING.md says how to store one."""

import subprocess
import sys

import pytest

from tests.upgrade.release import RELEASES, ROOT, Release, migration_digests

pytestmark = pytest.mark.parametrize("version", sorted(each.name for each in RELEASES.iterdir()))


def test_released_migrations_are_as_they_were(version):
    released, present = Release(version).facts()["migrations"], migration_digests()
    edited = [path for path, digest in released.items() if present.get(path) != digest]
    assert not edited, f"Databases of {version} have run these. Add a new migration instead."


def test_database_upgrades_and_gives_the_same_answers(version):
    """In a process of its own, since Django and the caches know one database."""
    command = [sys.executable, "-m", "tests.upgrade", "check", version]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
