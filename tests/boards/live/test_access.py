"""A feed keeps the rules of a read, for as long as it is open."""

from unittest import mock

import pytest
from django.test import override_settings

from boards import audit
from boards.access.keys import revoke_key
from boards.live import credentials
from boards.models import Game
from tests.support.client import ANONYMOUS, body_of, ids, problem_of
from tests.support.service import extra_key
from tests.support.waiting import eventually

UNAUTHENTICATED = (401, "unauthenticated")


def test_refusals_are_those_of_a_read(game, new_game, watch):
    game.mode()
    stranger = new_game()
    assert watch(by=ANONYMOUS).ending() == UNAUTHENTICATED
    assert watch("nothing", by=ANONYMOUS).ending() == UNAUTHENTICATED
    assert watch(by=ANONYMOUS, token="junk").ending() == UNAUTHENTICATED
    assert watch(by=stranger.keys["manager"]).ending() == (403, "forbidden")
    assert watch(by=ANONYMOUS, token=stranger.token("ava")).ending() == (403, "forbidden")
    assert watch("nothing").ending() == (404, "board_not_found")
    for bad in ({"top": 0}, {"top": 1001}, {"radius": 101}, {"player": ""}, {"friends": "true"}):
        assert watch(**bad).ending() == (400, "invalid_request"), bad


def test_token_may_be_in_the_url_and_a_key_may_not(game, watch):
    game.mode(public=True)
    assert watch(by=ANONYMOUS, token=game.token("ava")).next()["type"] == "snapshot"
    assert watch(by=ANONYMOUS, token=game.keys["server"]).ending() == UNAUTHENTICATED
    assert watch(by=ANONYMOUS, friends="true", player="ava").ending() == UNAUTHENTICATED


def test_shared_view_shows_each_viewer_what_their_read_would(game, watch_socket):
    game.mode(public=True)
    game.player("ben", visibility="private", name="Ben")
    game.fill([game.event("ava", 3), game.event("ben", 2)])
    viewers = [game.keys["server"], game.token("ben"), game.token("ava"), ANONYMOUS]
    feeds = [watch_socket(by=by, top=5, player="ben", patches="true") for by in viewers]
    game.submit("ben", 4)
    for by, feed in zip(viewers, feeds, strict=True):
        reads = {"top": game.top(by=by, limit=5), "around": game.around("ben", by=by)}
        wanted = {view: body["entries"] for view, body in reads.items()}
        while {view: body["entries"] for view, body in feed.views.items()} != wanted:
            feed.next()
    assert [ids(feed.views["top"])[0] for feed in feeds] == ["ben", "ben", None, None]
    assert [len(ids(feed.views["around"])) for feed in feeds] == [2, 2, 0, 0]


def test_strangers_do_not_hear_that_a_hidden_player_was_renamed(game, watch_socket):
    game.mode(public=True)
    game.player("ben", visibility="private")
    game.submit("ben", 2)
    key, stranger = watch_socket(), watch_socket(by=ANONYMOUS)
    key.next(), stranger.next()
    game.player("ben", name="Ben")
    assert key.change()["entries"][0]["name"] == "Ben"
    game.player("ben", visibility="public")
    assert ids(stranger.change()) == ["ben"]


def test_feed_ends_when_its_token_expires(game, watch):
    game.mode()
    feed = watch(by=game.token("ava", ttlSeconds=2))
    assert feed.ending() == UNAUTHENTICATED


def test_feed_ends_when_its_key_is_revoked(game, watch):
    game.mode()
    key = extra_key(game)
    feeds = [watch(by=key), watch(by=game.token("ava", by=key))]
    other = watch()
    for feed in (*feeds, other):
        feed.next()
    revoke_key(audit.COMMAND_LINE, Game.objects.get(slug=game.id), key)
    eventually(lambda: game.read("solo", "top", by=key).status_code == 401)
    game.submit("ava", 1)
    assert [feed.change()["code"] for feed in feeds] == ["unauthenticated"] * 2
    assert ids(other.change()) == ["ava"]


def test_feed_ends_when_its_player_is_erased(game, watch_socket):
    game.mode()
    game.submit("ava", 1)
    feed = watch_socket(by=game.token("ava"))
    feed.next()
    body_of(game.call("DELETE", "players/ava"), 200, 202)
    assert feed.ending() == UNAUTHENTICATED


def test_anonymous_feed_ends_when_the_mode_turns_private(game, watch_socket):
    game.mode(public=True)
    anonymous, player = watch_socket(by=ANONYMOUS), watch_socket(by=game.token("ava"))
    anonymous.next(), player.next()
    game.mode(public=False)
    eventually(lambda: game.read("solo", "top", by=ANONYMOUS).status_code == 401)
    game.submit("ava", 1)
    assert anonymous.change()["code"] == "unauthenticated"
    assert ids(player.change()) == ["ava"]


def test_console_pass_opens_its_games_feed_and_nothing_else(game, new_game, watch_socket):
    game.mode()
    game.player("ava", visibility="private")
    game.submit("ava", 1)
    own = credentials.issue_console_token(game.id)
    assert ids(watch_socket(by=ANONYMOUS, token=own).next()) == ["ava"]
    assert problem_of(game.read("solo", "top", by=own)) == UNAUTHENTICATED
    assert watch_socket(by=ANONYMOUS, token=own + "x").ending() == UNAUTHENTICATED
    assert watch_socket(by=credentials.issue_console_token(new_game().id)).ending() == (
        403,
        "forbidden",
    )
    with mock.patch.object(credentials, "CONSOLE_TTL_SECONDS", -1):
        assert watch_socket(by=ANONYMOUS, token=own).ending() == UNAUTHENTICATED


@pytest.mark.parametrize("message", ["hello", b"\xff"])
def test_message_from_the_client_closes_the_socket(game, watch_socket, message):
    game.mode()
    feed = watch_socket()
    feed.socket.send(message)
    assert feed.ending() == (400, "invalid_request")


@override_settings(LIVE_MAX_PER_KEY=1, LIVE_MAX_PER_PLAYER=1, LIVE_MAX_ANONYMOUS=1)
def test_each_credential_has_a_limit_of_its_own(game, watch):
    game.mode(public=True)
    credentials = [
        lambda: game.keys["server"],
        lambda: game.keys["manager"],
        lambda: game.token("ava"),
        lambda: game.token("ben"),
        lambda: ANONYMOUS,
    ]
    feeds = [watch(by=credential()) for credential in credentials]
    assert {feed.next()["type"] for feed in feeds} == {"snapshot"}
    for credential in credentials:
        assert watch(by=credential()).ending() == (429, "rate_limited")
    feeds[0].close()
    eventually(lambda: watch().next()["type"] == "snapshot")


def test_full_server_refuses_feeds_and_still_answers_reads(game, watch):
    game.mode()
    with override_settings(LIVE_MAX_CONNECTIONS=0):
        assert watch().ending() == (503, "overloaded")
        assert game.top()["entries"] == []


def test_head_request_opens_no_feed(game, watch_socket):
    game.mode()
    with override_settings(LIVE_MAX_PER_KEY=1):
        head = game.call("HEAD", f"/v1/boards/{game.id}:solo/live", by=game.keys["server"])
        assert head.headers["content-type"] == "text/event-stream"
        assert watch_socket().next()["type"] == "snapshot"
