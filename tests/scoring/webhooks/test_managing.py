"""The webhook endpoints. Their roles are in the table of tests/support/endpoints.py."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import F

from boards.models import AuditEntry
from scoring.models import Delivery, FormerSecret
from scoring.webhooks import manage
from tests.scoring.webhooks.owing import deliveries, numbers, once, owe
from tests.support.client import body_of, problem_of
from tests.support.receiver import status
from tests.support.waiting import eventually


def test_secret_is_answered_once_and_fields_left_out_stay(game, receiver):
    sent = {"url": receiver.url, "types": ["season.closed"]}
    created = body_of(game.call("PUT", "webhooks/main", sent), 201)
    assert created.pop("secret").startswith("whsec_")
    assert created == sent | {"webhookId": "main", "enabled": True}
    assert body_of(game.call("PUT", "webhooks/main", created)) == created
    disabled = created | {"enabled": False}
    assert body_of(game.call("PUT", "webhooks/main", {"enabled": False})) == disabled
    assert game.get("webhooks/main") == disabled
    assert game.get("webhooks") == {"webhooks": [disabled]}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"url": None}, "url"),
        ({"url": "nowhere"}, "url"),
        ({"types": ["season.ended"]}, "types"),
        ({"enabled": "yes"}, "enabled"),
        ({"secret": "whsec_mine"}, "secret"),
        ({"webhookId": "other"}, "webhookId"),
    ],
)
def test_bad_field_is_named(game, receiver, change, field):
    refused = game.call("PUT", "webhooks/main", {"url": receiver.url} | change)
    assert problem_of(refused) == (400, "invalid_request", field)
    assert game.get("webhooks") == {"webhooks": []}


def test_bad_requests_are_refused(game, receiver, monkeypatch):
    monkeypatch.setattr(manage, "MAX_WEBHOOKS_PER_GAME", 1)
    receiver.subscribe(game)
    assert problem_of(game.call("PUT", "webhooks/new", {}))[2] == "url"
    assert problem_of(game.call("PUT", "webhooks/new", {"url": receiver.url}))[0] == 409
    assert problem_of(game.call("GET", "webhooks/a.b"))[2] == "webhookId"
    assert problem_of(game.call("GET", "webhooks/main/deliveries", cursor="x"))[2] == "cursor"
    assert problem_of(game.call("GET", "webhooks/main/deliveries", state="x"))[2] == "state"
    assert problem_of(game.call("POST", "webhooks/main/deliveries/a.b/resend"))[2] == "messageId"


def test_private_address_is_refused_when_saved(game, receiver, settings):
    settings.WEBHOOK_ALLOWED_NETWORKS = []
    refused = game.call("PUT", "webhooks/main", {"url": receiver.url})
    assert problem_of(refused) == (400, "invalid_request", "url")
    assert "WEBHOOK_ALLOWED_NETWORKS" in refused.text


def test_test_message_is_signed_with_the_new_secret_and_the_old(game, receiver):
    old = receiver.subscribe(game, types=["rewards.granted"])
    receiver.subscribe(game, "other")
    new = body_of(game.call("POST", "webhooks/main/secret"))["secret"]
    owed = body_of(game.call("POST", "webhooks/main/test"), 202)
    [message] = receiver.wait_for(1, "webhook.test")
    assert message.id == owed["messageId"]
    assert message.data == {"gameId": game.id, "webhookId": "main"}
    assert (message.is_signed_with(new), message.is_signed_with(old)) == (True, True)
    assert deliveries(game, "other") == []


def rotate(game, **body):
    return body_of(game.call("POST", "webhooks/main/secret", body))["secret"]


def signers(game, receiver, secrets):
    """Which of them sign a message that is sent now."""
    count = len(receiver.received)
    owe(game, 1)
    message = receiver.wait_for(count + 1)[-1]
    return [each for each in secrets if message.is_signed_with(each)]


def test_each_old_secret_signs_for_a_day_of_its_own(game, receiver):
    def hours_pass(hours):
        formers.update(expires_at=F("expires_at") - timedelta(hours=hours))

    formers = FormerSecret.objects.filter(webhook__game__slug=game.id)
    secrets = [receiver.subscribe(game), rotate(game)]
    hours_pass(23)
    secrets.append(rotate(game))
    assert signers(game, receiver, secrets) == secrets
    hours_pass(1)
    assert signers(game, receiver, secrets) == secrets[1:]
    hours_pass(23)
    assert signers(game, receiver, secrets) == secrets[2:]
    eventually(lambda: not formers.exists())


def test_old_secrets_are_never_pushed_out_but_can_be_revoked(game, receiver):
    secrets = [receiver.subscribe(game), *(rotate(game) for _ in range(manage.MAX_FORMER_SECRETS))]
    assert problem_of(game.call("POST", "webhooks/main/secret")) == (409, "state_conflict")
    assert signers(game, receiver, secrets) == secrets
    newest = rotate(game, revokeOld=True)
    assert signers(game, receiver, [*secrets, newest]) == [newest]


def test_new_url_gets_what_was_waiting_at_once(game, new_receiver):
    old, new = new_receiver(status(503, retry_after=600)), new_receiver()
    old.subscribe(game)
    owe(game, 1, 2)
    once(game, lastStatus=503)
    game.put("webhooks/main", {"url": new.url})
    assert numbers(new.wait_for(2)) == [1, 2]


def test_deliveries_are_paged_newest_first(game, receiver):
    receiver.subscribe(game)
    owe(game, *range(4))
    sent = [message.id for message in receiver.wait_for(4)]
    first = game.get("webhooks/main/deliveries", limit=2)
    last = game.get("webhooks/main/deliveries", limit=2, cursor=first["nextCursor"])
    assert [each["messageId"] for each in first["deliveries"] + last["deliveries"]] == sent[::-1]
    assert last["nextCursor"] is None
    assert deliveries(game, state="failed") == []


def test_another_game_sees_nothing_of_it(game, new_game, receiver):
    receiver.subscribe(game)
    owe(game, 1)
    [message], other = receiver.wait_for(1), new_game()
    assert other.get("webhooks") == {"webhooks": []}
    for method, path in [("GET", ""), ("DELETE", ""), ("POST", "/secret"), ("GET", "/deliveries")]:
        assert problem_of(other.call(method, f"webhooks/main{path}")) == (404, "not_found")
    receiver.subscribe(other)
    assert other.call("POST", f"webhooks/main/deliveries/{message.id}/resend").status_code == 404


def test_deleting_does_not_fail_an_announcement(game, receiver):
    def deletion_waits():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
            )
            return cursor.fetchone()

    receiver.subscribe(game, enabled=False)
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        owe(game, 1)
        deleting = pool.submit(game.call, "DELETE", "webhooks/main")
        eventually(deletion_waits, 5)
    assert deleting.result().status_code == 200
    assert not Delivery.objects.filter(webhook__game__slug=game.id).exists()


def test_changes_are_audited_without_secrets(game, receiver):
    url = receiver.url.replace("//", "//ava:hush@") + "/hush?token=hush"
    receiver.subscribe(game, url=url, enabled=False)
    game.put("webhooks/main", {"url": url})
    game.put("webhooks/main", {"url": url + "2"})
    game.call("POST", "webhooks/main/secret")
    message_id = game.call("POST", "webhooks/main/test").json()["messageId"]
    game.call("POST", f"webhooks/main/deliveries/{message_id}/resend")
    game.call("DELETE", "webhooks/main")
    entries = AuditEntry.objects.filter(game__slug=game.id, target="main").order_by("id")
    actions = ["create", "update", "rotate", "test", "resend", "delete"]
    assert [entry.action for entry in entries] == [f"webhook.{action}" for action in actions]
    written = str(list(entries.values()))
    assert f"127.0.0.1:{receiver.server_port}" in written
    assert "hush" not in written
    assert "whsec_" not in written
