"""A page that was opened before somebody else's change does nothing, and says what changed."""

from html import unescape

from boards.models import ApiKey, Game, Player
from scoring.models import Webhook
from tests.console.staff import Page, new_user
from tests.scoring.webhooks.owing import deliveries, owe
from tests.support.racing import at_once
from tests.support.receiver import idle_webhook
from tests.support.seasons import end_season, start_season


def fresh_page_after(client, response, what):
    """Checks that nothing was done because `what` changed, and gives the new page's fields."""
    page = client.read(client.base_url.join(response.headers["location"]))
    assert f"changed after it was shown: {what}." in unescape(page)
    return Page(page).values


def webhook_page(game):
    return f"scoring/webhook/{Webhook.objects.get(game__slug=game.id).id}/"


def test_webhook_edit_does_not_overwrite_a_colleagues(manager, game, receiver):
    receiver.subscribe(game)
    save = manager.button(f"{webhook_page(game)}change/", "Save webhook")
    game.put("webhooks/main", {"url": f"{receiver.url}/moved"})
    fields = fresh_page_after(manager, save(types="season.closed"), "the webhook's settings")
    assert (fields["url"], "types" in fields) == (f"{receiver.url}/moved", False)


def test_of_two_edits_at_once_one_is_saved(sign_in, game):
    path = f"boards/game/{Game.objects.get(slug=game.id).id}/change/"
    saves = {title: sign_in().button(path, "Save game") for title in ("One", "Two")}
    answers = at_once(lambda title: saves[title](title=title), list(saves))
    assert sorted(each.headers["location"] for each in answers) == [
        "/admin/boards/game/",
        f"/admin/{path}",
    ]


def test_rotating_does_not_replace_a_secret_that_a_colleague_has_just_got(manager, game, receiver):
    receiver.subscribe(game)
    rotate = manager.button(f"{webhook_page(game)}rotate/", "Rotate secret")
    secret = game.call("POST", "webhooks/main/secret", {}).json()["secret"]
    fresh_page_after(manager, rotate(revoke_old="on"), "the secret")
    assert Webhook.objects.get(game__slug=game.id).secret == secret


def test_deleting_a_webhook_loses_only_the_kinds_of_message_that_were_shown(manager, game):
    idle_webhook(game, "main", "msg_1")
    path = f"{webhook_page(game)}delete/"
    delete = manager.button(path, "Delete webhook")
    owe(game, 1)
    fresh_page_after(manager, delete(), "the messages that would be lost")
    assert "<dt>season.closed</dt><dd>1</dd>" in manager.read(path)
    delete = manager.button(path, "Delete webhook")
    owe(game, 2)
    delete()
    assert game.get("webhooks")["webhooks"] == []


def test_resending_takes_the_failed_messages_that_were_shown(manager, game):
    idle_webhook(game, "main", "msg_1")
    resend_one = manager.button(webhook_page(game), "Resend")
    game.call("POST", "webhooks/main/deliveries/msg_1/dismiss")
    fresh_page_after(manager, resend_one(), "the message's state")
    idle_webhook(game, "main", "msg_2")
    resend_all = manager.button(webhook_page(game), "Resend all failed")
    idle_webhook(game, "main", "msg_3")
    resend_all()
    assert [each["state"] for each in deliveries(game)] == ["dismissed", "pending", "failed"]


def test_key_that_has_come_into_use_is_not_revoked(manager, game):
    row = ApiKey.objects.create(game=Game.objects.get(slug=game.id), prefix=f"frk_{game.id}")
    revoke = manager.button(f"boards/apikey/{row.id}/revoke/", "Revoke key")
    ApiKey.objects.filter(id=row.id).update(last_used_at=row.created_at)
    fresh_page_after(manager, revoke(), "the key's last use")
    assert ApiKey.objects.get(id=row.id).revoked_at is None


def test_player_who_has_just_won_a_reward_is_not_erased(manager, game):
    start_season(game, [{"id": "gold", "toRank": 1}])
    game.submit("ava", 1)
    path = f"boards/player/{Player.objects.get(game__slug=game.id).id}/erase/"
    erase = manager.button(path, "Erase player")
    end_season(game)
    fields = fresh_page_after(manager, erase(confirm="ava"), "their boards, their rewards")
    assert fields["confirm"] == ""
    assert "<strong>gold</strong> in solo:S7" in manager.read(path)
    assert len(game.get("players/ava/rewards")["rewards"]) == 1


def test_user_form_does_not_give_back_what_a_colleague_took_away(sign_in):
    root, user = sign_in(is_superuser=True), new_user()
    path = f"auth/user/{user.id}/change/"
    opened = Page(root.read(path)).values
    sign_in(is_superuser=True).replace(path, username=user.username)
    assert "is_active" not in fresh_page_after(root, root.post_form(path, **opened), "the user")
