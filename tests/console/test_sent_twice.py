"""What `ActOnce` does beyond the walk in test_every_form.py: secrets, signing in and refusals."""

import re
import threading
from datetime import timedelta

import httpx
import pytest

from boards.models import ApiKey
from console import repeats
from console.models import Submission
from console.screens import keys
from tests.console.staff import PASSWORD, Page, StaffClient, new_user
from tests.console.test_sign_in import CODE, ENROL, app_code, enrol, is_in, shown
from tests.support.racing import at_once
from tests.support.stores import traces
from tests.support.waiting import eventually

ADD_KEY = "boards/apikey/add/"


def twice_at_once(client, path, **fields):
    """Both requests carry the cookies that the browser had when the page was shown."""
    form = Page(client.read(path)).values | fields
    return at_once(client.send, [client.build_request("POST", path, data=form) for _ in "12"])


def keys_named(game, name):
    return ApiKey.objects.filter(game__slug=game.id, name=name).count()


@pytest.fixture
def key_form(manager, game):
    return Page(manager.read(ADD_KEY)).values | {"game": game.id, "name": "twice"}


def test_both_requests_show_the_one_key_and_no_store_holds_it(manager, game):
    answers = twice_at_once(manager, ADD_KEY, game=game.id, name="twice")
    [key] = {key for each in answers for key in re.findall(r"frk_\w{60}", each.text)}
    assert answers[0].text == answers[1].text
    assert (keys_named(game, "twice"), traces(key)) == (1, [])
    assert not any(key.encode() in bytes(row.encrypted_answer) for row in Submission.objects.all())
    manager.submit(ADD_KEY, game=game.id, name="twice")
    assert keys_named(game, "twice") == 2


def test_secret_is_not_shown_again_to_another_browser_or_later(
    manager, sign_in, game, key_form, monkeypatch
):
    assert "frk_" in manager.post(ADD_KEY, data=key_form).text
    repeated = [sign_in().post(ADD_KEY, data=key_form)]
    monkeypatch.setattr(repeats, "ANSWER_KEPT_FOR", timedelta(seconds=-1))
    repeated.append(manager.post(ADD_KEY, data=key_form))
    assert [(each.status_code, "frk_" in each.text) for each in repeated] == [(409, False)] * 2
    assert keys_named(game, "twice") == 1


def test_failed_submission_can_be_sent_again(manager, game, key_form, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(keys, "create_key", lambda *_, **__: 1 / 0)
        assert manager.post(ADD_KEY, data=key_form).status_code == 500
    assert "frk_" in manager.post(ADD_KEY, data=key_form).text


def test_refused_submission_can_be_sent_again(manager, game, receiver):
    receiver.subscribe(game, "payouts")
    path = "scoring/webhook/add/"
    form = Page(manager.read(path)).values | {"game": game.id, "webhook_id": "payouts"}
    assert "is taken" in manager.post(path, data=form | {"url": receiver.url}).text
    game.call("DELETE", "webhooks/payouts")
    assert "whsec_" in manager.post(path, data=form | {"url": receiver.url}).text


def test_second_click_gets_the_answer_that_the_browser_hung_up_on(
    manager, game, key_form, monkeypatch
):
    create_key, may_go_on = keys.create_key, threading.Event()

    def slowly(*arguments, **options):
        may_go_on.wait(10)
        return create_key(*arguments, **options)

    monkeypatch.setattr(keys, "create_key", slowly)
    with pytest.raises(httpx.ReadTimeout):
        manager.post(ADD_KEY, data=key_form, timeout=httpx.Timeout(10, read=0.5))
    manager.read("boards/game/")  # By its answer, the server has seen the hang-up.
    may_go_on.set()
    eventually(lambda: keys_named(game, "twice"))
    assert "frk_" in manager.post(ADD_KEY, data=key_form).text
    assert keys_named(game, "twice") == 1


def test_password_sent_again_with_the_new_cookies_still_signs_in(service):
    client = StaffClient(service.url, new_user())
    form = Page(client.read("login/")).values
    form |= {"username": client.user.username, "password": PASSWORD}
    assert [client.post("login/", data=form).status_code for _ in "12"] == [302, 302]
    assert is_in(client)
    client.close()


def test_changing_ones_password_twice_keeps_one_signed_in(manager):
    new = {"new_password1": f"new {PASSWORD}", "new_password2": f"new {PASSWORD}"}
    answers = twice_at_once(manager, "password_change/", old_password=PASSWORD, **new)
    assert {each.headers["location"] for each in answers} == {"/admin/password_change/done/"}
    assert is_in(manager)


def test_turning_on_twice_shows_the_same_recovery_codes(manager):
    code = app_code(shown(manager.read(ENROL), "key"))
    answers = twice_at_once(manager, ENROL, code=code, password=PASSWORD)
    [codes] = {shown(each.text, "codes") for each in answers}
    assert is_in(manager)
    assert manager.submit(ENROL, code=codes.split()[0], turn_off="").status_code == 302


def test_code_sent_twice_signs_in(service, manager):
    key, _ = enrol(manager)
    with StaffClient(service.url, manager.user) as client:
        answers = twice_at_once(client, CODE, code=app_code(key, steps_ahead=1))
        assert {each.headers["location"] for each in answers} == {"/admin/"}
        assert len({each.cookies["sessionid"] for each in answers}) == 1
        assert is_in(client)
