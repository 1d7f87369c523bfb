import base64
import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from ipaddress import ip_network

import httpx
import pytest
from axes.models import AccessAttempt
from django.contrib import admin
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import RequestFactory, override_settings
from django_otp.oath import totp
from django_otp.plugins.otp_static.models import StaticToken
from django_otp.plugins.otp_totp.models import TOTPDevice

from boards.models import AuditEntry
from console.sign_in import passwords
from foundation.http import address
from tests.console.staff import PASSWORD, StaffClient, new_user

LIMIT = 5
ENROL, CODE = "second-factor/", "login/code/"


@pytest.fixture
def attempt(service):
    """One try at signing in, from a browser with no cookie but the form's."""
    with httpx.Client(base_url=f"{service.url}/admin/", trust_env=False, timeout=30) as client:
        token = client.get("login/").cookies["csrftoken"]

        def post(user, password=PASSWORD, cookies="", **headers):
            form = {"username": user.username, "password": password, "csrfmiddlewaretoken": token}
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return client.post(
                "login/", data=form, headers=headers | {"Cookie": f"{cookies}csrftoken={token}"}
            )

        yield post


@pytest.fixture
def with_password(service):
    with ExitStack() as clients:
        yield lambda user: clients.enter_context(StaffClient(service.url, user))


def shown(html, element_id):
    return re.search(f'id="{element_id}">(.*?)<', html, re.S)[1]


def app_code(key, steps_ahead=0):
    return f"{totp(base64.b32decode(key), drift=steps_ahead):06d}"


def enrol(client):
    key = shown(client.read(ENROL), "key")
    answer = client.post_form(ENROL, code=app_code(key), password=PASSWORD)
    return key, shown(answer.text, "codes").split()


def pass_time(user):
    TOTPDevice.objects.filter(user=user).update(
        throttling_failure_timestamp=F("throttling_failure_timestamp") - timedelta(hours=1)
    )


def is_in(client):
    return client.get("boards/game/").status_code == 200


def staff_command(*arguments):
    call_command("staff", *arguments, stdout=io.StringIO())


def test_wrong_passwords_lock_out_one_username_until_they_cool_off(attempt):
    user = new_user()
    statuses = [
        attempt(user, "wrong", X_Forwarded_For=f"192.0.2.{n}", User_Agent=f"{n}").status_code
        for n in range(LIMIT)
    ]
    assert statuses == [200] * (LIMIT - 1) + [429]
    attempts = AccessAttempt.objects.filter(username=user.username)
    assert "wrong" not in attempts.first().post_data
    attempts.update(attempt_time=F("attempt_time") - timedelta(minutes=10))
    refused = attempt(user)
    assert refused.status_code == 429
    assert "Try again in 5 minutes" in refused.text
    assert 240 < int(refused.headers["Retry-After"]) <= 300
    assert attempt(new_user()).headers["location"] == "/admin/"
    attempts.update(attempt_time=F("attempt_time") - timedelta(minutes=5))
    assert attempt(user).status_code == 302


def test_guesses_sent_at_once_are_held_to_the_limit(attempt):
    user = new_user()
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda n: attempt(user, f"guess-{n}"), range(12)))
    assert AccessAttempt.objects.get(username=user.username).failures_since_start == LIMIT


def test_guesses_from_many_addresses_stop_but_a_known_browser_gets_in(attempt, monkeypatch):
    def from_browser_of(owner):
        return attempt(user, cookies=f"known_browser={known[owner]}; ").status_code

    monkeypatch.setattr(passwords, "FAILURES_FROM_ANYWHERE", 3)
    user, other = new_user(), new_user()
    known = {each: attempt(each).cookies["known_browser"] for each in (user, other)}
    with override_settings(TRUSTED_PROXIES=[ip_network("127.0.0.1")]):
        guesses = [attempt(user, "wrong", X_Forwarded_For=f"192.0.2.{n}") for n in range(4)]
    assert [each.status_code for each in guesses] == [200, 200, 200, 429]
    assert (attempt(user).status_code, from_browser_of(other)) == (429, 429)
    assert from_browser_of(user) == 302
    staff_command("unlock", user.username)
    assert attempt(user).status_code == 302


def test_behind_a_trusted_proxy_a_stranger_locks_out_only_themselves(attempt):
    user = new_user()
    with override_settings(TRUSTED_PROXIES=[ip_network("127.0.0.1")]):
        for n in range(LIMIT):
            attempt(user, "wrong", X_Forwarded_For=f"198.51.100.{n}, 192.0.2.1")
        assert attempt(user, X_Forwarded_For="192.0.2.2, 192.0.2.1").status_code == 429
        assert attempt(user, X_Forwarded_For="192.0.2.2").status_code == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.9, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
        ("::ffff:10.0.0.1", "192.0.2.1", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.9, junk", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("2001:db8::7:8", "", "2001:db8::"),
    ],
)
def test_client_address(peer, forwarded, client):
    request = RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    with override_settings(TRUSTED_PROXIES=[ip_network("10.0.0.0/24")]):
        assert address.of_client(request) == client


def test_enrolling_needs_the_password_and_a_code_from_this_browsers_key(manager, with_password):
    key = shown(manager.read(ENROL), "key")
    assert shown(with_password(manager.user).read(ENROL), "key") != key
    assert list(manager.refusal(ENROL, code=app_code(key), password="wrong")) == ["password"]
    assert list(manager.refusal(ENROL, code=app_code(key, 9), password=PASSWORD)) == ["code"]
    assert is_in(with_password(manager.user))


def test_once_enrolled_the_password_reaches_no_page(sign_in, with_password, game):
    game.mode()
    root = sign_in(is_superuser=True)
    signed_in_before = with_password(root.user)
    key, _ = enrol(root)
    assert is_in(root)
    assert key not in root.read(ENROL)
    paths = [
        *("", ENROL, "password_change/", "search/", "autocomplete/", "boards/auditentry/export/"),
        f"boards/board/{game.id}:solo/export/?format=csv",
        *(f"{model._meta.app_label}/{model._meta.model_name}/" for model in admin.site._registry),
    ]
    for client in (signed_in_before, with_password(root.user)):
        for path in paths:
            assert client.get(path).headers["location"].startswith(f"/admin/{CODE}"), path
        assert CODE in client.post_form("boards/game/add/", game_id="never").headers["location"]


def test_each_code_signs_in_once(manager, with_password):
    key, recovery = enrol(manager)
    assert len(set(recovery)) == 10
    assert not StaticToken.objects.filter(token=recovery[0].replace("-", "")).exists()
    for code, onward, lands_on in [
        (app_code(key, 1), "/admin/boards/mode/", "/admin/boards/mode/"),
        (recovery[0].upper(), "//elsewhere.invalid/", "/admin/"),
    ]:
        first, second = with_password(manager.user), with_password(manager.user)
        cookie = first.cookies["sessionid"]
        assert first.submit(f"{CODE}?next={onward}", code=code).headers["location"] == lands_on
        assert is_in(first)
        assert first.cookies["sessionid"] != cookie
        assert "code" in second.refusal(CODE, code=code)
        assert not is_in(second)
        pass_time(manager.user)


def test_wrong_codes_of_both_kinds_lengthen_a_wait_that_signing_in_again_keeps(
    manager, with_password
):
    _, recovery = enrol(manager)
    client = with_password(manager.user)
    for wrong in ["000000", "aaaa-aaaa-aaaa-aaaa"] * 3:
        pass_time(manager.user)
        assert "code" in client.refusal(CODE, code=wrong)
    refused = with_password(manager.user).submit(CODE, code=recovery[0])
    assert refused.status_code == 429
    assert 16 < int(refused.headers["Retry-After"]) <= 32
    assert manager.submit(ENROL, code=recovery[0], turn_off="").status_code == 429
    pass_time(manager.user)
    assert client.submit(CODE, code=recovery[0]).status_code == 302


def test_a_code_renews_recovery_codes_or_turns_it_off(sign_in, with_password, new_game):
    own, other = new_game(), new_game()
    client = sign_in(games=[own.id])
    _, old = enrol(client)
    new = shown(client.submit(ENROL, code=old[0]).text, "codes").split()
    assert "code" in client.refusal(ENROL, code=old[1], turn_off="")
    pass_time(client.user)
    assert client.submit(ENROL, code=new[0], turn_off="").status_code == 302
    assert is_in(with_password(client.user))
    trail = AuditEntry.objects.filter(target=client.user.username, action__startswith="second")
    assert [entry.action.partition(".")[2] for entry in trail.filter(game__slug=own.id)] == [
        *("disable", "renew_codes", "enable")
    ]
    assert not trail.filter(game__slug=other.id).exists()


def test_operator_unlocks_and_resets(sign_in, attempt, with_password, game):
    manager = sign_in(games=[game.id])
    user = manager.user
    enrol(manager)
    for _ in range(LIMIT):
        attempt(user, "wrong")
    TOTPDevice.objects.get(user=user).throttle_increment()
    staff_command("unlock", user.username)
    assert TOTPDevice.objects.get(user=user).throttling_failure_count == 0
    assert not is_in(with_password(user))
    staff_command("reset-second-factor", user.username)
    assert is_in(with_password(user))
    trail = AuditEntry.objects.filter(actor="command line", target=user.username)
    assert [entry.action for entry in trail] == ["second_factor.disable", "user.unlock"]
    with pytest.raises(CommandError, match="no user"):
        staff_command("unlock", "nobody")


def test_the_libraries_have_no_pages(sign_in):
    root = sign_in(is_superuser=True)
    for path in ("otp_totp/totpdevice/", "otp_static/staticdevice/", "axes/accessattempt/"):
        assert root.get(path).status_code == 404
