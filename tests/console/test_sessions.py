"""No loss or restore of either store brings back a session that has ended or changed."""

from contextlib import contextmanager

import pytest
from django.contrib.sessions.models import Session
from django.db import connection

from boards.rules import interruptions
from console.sign_in.sessions import SessionStore
from foundation.stores import redis
from tests.support.caches import cache_out_of_reach
from tests.support.commands import printed_by
from tests.support.interruptions import forgotten_afterwards


def is_signed_in(client, cookie):
    return client.get("", headers={"Cookie": f"sessionid={cookie}"}).status_code == 200


@contextmanager
def undone_in_postgres(cookie):
    """As when a standby that had fallen behind is promoted."""
    row = Session.objects.get(session_key=cookie)
    yield
    row.save()


def test_staff_sign_in_and_out_while_redis_is_away_and_stay_so(sign_in):
    leaver = sign_in()
    cookie = leaver.cookies["sessionid"]
    with cache_out_of_reach():
        newcomer = sign_in()
        assert is_signed_in(leaver, cookie)
        leaver.post_form("logout/")
    assert not is_signed_in(leaver, cookie)
    assert is_signed_in(newcomer, newcomer.cookies["sessionid"])


def test_sign_out_that_postgres_has_lost_still_holds(manager):
    cookie = manager.cookies["sessionid"]
    assert is_signed_in(manager, cookie)
    with undone_in_postgres(cookie):
        manager.post_form("logout/")
    assert not is_signed_in(manager, cookie)
    with cache_out_of_reach():
        assert not is_signed_in(manager, cookie)
    assert redis.client().keys(f"*{cookie}*") == []


def test_older_version_of_a_session_is_never_used(manager):
    cookie = manager.cookies["sessionid"]

    def change(step):
        session = SessionStore(cookie)
        session["step"] = step
        session.save()

    with cache_out_of_reach():
        change(1)
    assert SessionStore(cookie)["step"] == 1
    with undone_in_postgres(cookie):
        change(2)
    assert not is_signed_in(manager, cookie)


def load_dump():
    """A dump cannot reproduce the ID of the transaction that wrote this row."""
    with connection.cursor() as cursor:
        cursor.execute("UPDATE boards_databaseidentity SET identity = identity")
    interruptions.notice()


@pytest.mark.parametrize("restore", [load_dump, lambda: printed_by("hold")], ids=["dump", "hold"])
def test_restore_signs_everybody_out_even_if_redis_is_lost_too(manager, sign_in, restore):
    with forgotten_afterwards(), cache_out_of_reach():
        restore()
        assert not is_signed_in(manager, manager.cookies["sessionid"])
        sign_in().read("")
