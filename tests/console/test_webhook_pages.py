import re

from scoring.models import Webhook
from tests.console.staff import rows_of
from tests.support.receiver import idle_webhook, status
from tests.support.waiting import eventually

ADD = "scoring/webhook/add/"


def page_of(game):
    return f"scoring/webhook/{Webhook.objects.get(game__slug=game.id).id}/"


def test_secret_is_shown_only_when_made_and_when_rotated(manager, game, receiver, caplog):
    caplog.set_level("DEBUG", "django")
    url = f"{receiver.url}?token=hush"
    made = manager.submit(ADD, game=game.id, webhook_id="payouts", url=url)
    page = page_of(game)
    rotated = manager.submit(f"{page}rotate/")
    [first], [second] = (re.findall(r"whsec_[^<]+", each.text) for each in (made, rotated))
    assert "no-store" in rotated.headers["cache-control"]
    manager.post_form(f"{page}test/")
    [message] = receiver.wait_for(1)
    assert message.is_signed_with(second)
    assert message.is_signed_with(first)
    manager.submit(f"{page}rotate/", revoke_old="on")
    manager.post_form(f"{page}test/")
    assert not any(map(receiver.wait_for(2)[1].is_signed_with, (first, second)))
    for_viewers = manager.read("scoring/webhook/", game=game.id) + manager.read(page)
    assert "hush" not in for_viewers
    assert "whsec_" not in for_viewers + manager.read(f"{page}change/") + caplog.text


def test_refused_webhook_changes_nothing(manager, game, receiver):
    receiver.subscribe(game, types=["webhook.test"])
    before = game.get("webhooks")
    assert "url" in manager.refusal(ADD, game=game.id, webhook_id="new", url="not a URL")
    taken = manager.refusal(ADD, game=game.id, webhook_id="main", url=f"{receiver.url}/other")
    assert "taken" in taken["webhook_id"]
    assert manager.submit(f"{page_of(game)}change/").status_code == 302
    manager.post_form(f"{page_of(game)}resend/", message="msg_unknown")
    assert "has no delivery" in manager.read(page_of(game))
    assert game.get("webhooks") == before


def test_home_lists_a_webhook_while_it_is_failing_or_disabled(sign_in, game, receiver):
    manager = sign_in(games=[game.id])
    receiver.answers.append(status(500))
    receiver.subscribe(game)
    page = page_of(game)
    assert "Needs a person" not in manager.read("")
    manager.post_form(f"{page}test/")
    eventually(lambda: ">failing<" in manager.read(""))
    assert "answered 500" in rows_of(manager.read(page, state="pending"))[0]
    assert rows_of(manager.read(page, state="delivered")) == []
    manager.button(page, "Resend")()
    eventually(lambda: "Needs a person" not in manager.read(""), seconds=3)
    manager.submit(f"{page}change/", enabled="")
    assert ">disabled<" in manager.read("")
    assert manager.submit(f"{page}delete/").status_code == 302
    assert game.get("webhooks")["webhooks"] == []


def test_home_lists_failed_messages_until_each_is_resent_or_dismissed(sign_in, game, receiver):
    manager = sign_in(games=[game.id])
    for message_id in ("msg_1", "msg_2"):
        idle_webhook(game, "main", message_id)
    game.put("webhooks/main", {"url": receiver.url, "enabled": True})
    game.call("POST", "webhooks/main/secret", {"revokeOld": True})  # It was made with none.
    page = page_of(game)
    assert "2 messages</a> failed" in manager.read(page)
    manager.button(page, "Dismiss")()
    assert ">failing<" in manager.read("")
    manager.button(page, "Resend all failed")()
    assert [message.id for message in receiver.wait_for(1)] == ["msg_1"]
    eventually(lambda: "Needs a person" not in manager.read(""))
