"""Resuming without `--from` looks for the database that was backed up. Here that one is damaged."""

import psycopg
import pytest
from django.conf import settings

from boards import restores
from boards.models import Interruption
from tests.console.staff import StaffClient, new_user
from tests.operations.production.deployment import new_database
from tests.support.commands import flowrank, printed_by
from tests.support.interruptions import ago, on_hold


@pytest.fixture(scope="module")
def identity(service):
    with psycopg.connect(new_database(settings.DATABASE_URL, "damaged")) as database:
        database.execute("""
            CREATE TABLE boards_databaseidentity AS
            SELECT '1-' || oid || '-1' AS identity FROM pg_database WHERE datname = 'damaged'
        """)
        return database.execute("SELECT identity FROM boards_databaseidentity").fetchone()[0]


@pytest.mark.long
def test_command_and_button_do_not_pass_over_it_unless_told_to(game, identity):
    with on_hold(game, since=ago(hours=1)):
        Interruption.objects.filter(cause="restore").update(replaced_identity=identity)
        status, output = flowrank("resume")
        assert status == 1 and "--carry-nothing" in output
        with StaffClient(game.url, new_user(is_superuser=True)) as console:
            assert "tables are missing" in console.submit("resume/", is_put_back="on").text
        assert restores.is_holding()
        assert printed_by("resume", "--carry-nothing").strip() == restores.RESUMED


def test_other_database_with_the_same_object_id_is_left_alone(game, identity):
    with on_hold(game, since=ago(hours=1)):
        Interruption.objects.filter(cause="restore").update(replaced_identity=f"{identity}0")
        assert printed_by("resume").strip() == restores.RESUMED


def test_old_database_that_takes_no_connection_is_not_passed_over(game, identity):
    with (
        on_hold(game, since=ago(hours=1)),
        psycopg.connect(settings.DATABASE_URL, autocommit=True) as server,
    ):
        Interruption.objects.filter(cause="restore").update(replaced_identity=identity)
        server.execute("ALTER DATABASE damaged ALLOW_CONNECTIONS false")
        status, output = flowrank("resume")
        server.execute("ALTER DATABASE damaged ALLOW_CONNECTIONS true")
        assert status == 1 and "--carry-nothing" in output
