"""Every stored release must upgrade to this code. CONTRIBUTING.md says how to store one."""

import subprocess
import sys

import pytest

from tests.upgrade.release import RELEASES, ROOT, Release, migration_digests

each_release = pytest.mark.parametrize("version", sorted(each.name for each in RELEASES.iterdir()))


def _by_app_and_name(digests):
    """A database knows a migration by these alone, so its app may move to another package."""
    return {tuple(path.split("/")[-3:]): digest for path, digest in digests.items()}


@each_release
def test_released_migrations_are_as_they_were(version):
    released = _by_app_and_name(Release(version).facts()["migrations"])
    present = _by_app_and_name(migration_digests())
    edited = [name for name, digest in released.items() if present.get(name) != digest]
    assert not edited, f"Databases of {version} have run these. Add a new migration instead."


@each_release
def test_database_upgrades_and_gives_the_same_answers(version):
    run("check", version)


@pytest.mark.long
def test_countries_are_migrated_but_not_final_boards_or_grants():
    run("countries")


@pytest.mark.long
def test_teams_keep_their_line_ups_rosters_results_and_grants():
    run("teams")


@pytest.mark.long
@pytest.mark.parametrize("source", ["release", "teams"])
def test_grants_keep_their_ids_when_carried_from_a_database_that_was_never_upgraded(source):
    run("carry", source)


def run(*arguments):
    """In a process of its own, since Django and the caches know one database."""
    command = [sys.executable, "-m", "tests.upgrade", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
