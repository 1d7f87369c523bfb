"""A backup's webhooks stay enabled only if its original is seen to be out of service."""

from contextlib import contextmanager

import msgspec
import psycopg
import pytest
from django.conf import settings

from boards import restores
from boards.models import DatabaseRun, Interruption
from operations import location
from operations.carrying.original import SERVED, UNKNOWN, reason_to_disable
from operations.local import ownership
from operations.local.data_dir import DataDir
from tests.console.staff import StaffClient, new_user
from tests.operations.production.deployment import new_database
from tests.support.commands import printed_by
from tests.support.interruptions import ago, on_hold
from tests.support.receiver import receiving
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def original(service):
    """The address and the object ID of another database on this server."""
    url = new_database(settings.DATABASE_URL, "original")
    with psycopg.connect(url) as database:
        found = database.execute("SELECT oid FROM pg_database WHERE datname = 'original'")
        return url, found.fetchone()[0]


@pytest.fixture(autouse=True)
def webhook(game):
    with receiving() as receiver:
        game.put("webhooks/pay", {"url": receiver.url})
        yield
        game.call("DELETE", "webhooks/pay")


@contextmanager
def served(url):
    with psycopg.connect(url, application_name="flowrank"):
        yield
    with psycopg.connect(url, autocommit=True) as database:
        sessions = "SELECT FROM pg_stat_activity WHERE datname = 'original'"
        eventually(lambda: database.execute(sessions).rowcount == 1)


@contextmanager
def restored(game, **elsewhere):
    """As if the backup were made here, but for the parts of the location that are given."""
    game.put("webhooks/pay", {"enabled": True})
    with on_hold(game, since=ago(seconds=1)):
        there = msgspec.json.encode(msgspec.structs.replace(location.here(), **elsewhere))
        Interruption.objects.filter(cause="restore").update(original_location=there.decode())
        yield


def is_enabled(game):
    return game.get("webhooks/pay")["enabled"]


def goes_on_sending(game, *options):
    printed = printed_by("resume", *options)
    assert not restores.is_holding()
    assert is_enabled(game) == (f"{game.id}:pay" not in printed)
    return is_enabled(game)


def test_original_on_this_server_must_be_idle_or_dropped(game, original):
    url, database = original
    with served(url), restored(game, database=database):
        assert not goes_on_sending(game, "--carry-nothing")
    for idle_or_dropped in (database, 1):
        with restored(game, database=idle_or_dropped):
            assert goes_on_sending(game)


def test_original_of_release_0_1_0_is_found_by_its_run(game, original):
    url, database = original
    started_at = DatabaseRun.objects.latest("start").name.partition("-")[0]

    def sends():
        with restored(game):
            Interruption.objects.filter(cause="restore").update(original_location="")
            return goes_on_sending(game)

    assert not sends()
    run = DatabaseRun.objects.create(name=f"{started_at}-1-{database}", start=-1)
    assert sends()
    with served(url):
        assert not sends()
    run.delete()


def test_original_under_up_on_this_machine_must_be_stopped(game, tmp_path):
    data = DataDir.create(tmp_path)
    under_up = {"server": "another", "directory": str(data.root)}
    with ownership.owning(data), restored(game, **under_up):
        assert not goes_on_sending(game)
    with restored(game, **under_up):
        assert goes_on_sending(game)
    with restored(game, **under_up, machine="another"):
        assert not goes_on_sending(game)


def test_original_that_is_found_at_another_address_must_be_idle(game, original):
    url, _ = original
    with restored(game, server="another"):
        hold = restores.present_hold()
        with served(url):
            assert reason_to_disable(hold, url) == SERVED
        assert reason_to_disable(hold, url) is None
        assert reason_to_disable(hold, url.replace("/original", "/missing")) == UNKNOWN


def test_operator_may_say_which_it_is(game):
    with restored(game):
        assert not goes_on_sending(game, "--copy")
    with restored(game, server="another"):
        assert goes_on_sending(game, "--take-over")


def test_button_follows_the_same_rule_and_says_so_first(game):
    with restored(game, server="another"):
        game.put("webhooks/own", {"url": game.get("webhooks/pay")["url"]})
        with StaffClient(game.url, new_user(is_superuser=True)) as console:
            assert "webhooks will be disabled" in console.read("resume/")
            console.submit("resume/", is_put_back="on")
        assert not restores.is_holding() and not is_enabled(game)
        assert game.get("webhooks/own")["enabled"]
