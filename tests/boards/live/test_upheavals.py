"""Whatever happens to a board, its clients end on the true one or are told that they are not."""

import asyncio
from unittest import mock

from boards.live import broadcaster, views
from foundation.stores import redis
from foundation.stores.fairness import Overloaded
from tests.support.client import body_of, ids, scores
from tests.support.clock import clock_at
from tests.support.moderating import decide, undo
from tests.support.seasons import end_season, start_season
from tests.support.stores import as_if_large, index_keys


def test_ban_and_its_undo_are_shown(game, watch):
    game.mode()
    game.fill([game.event("ava", 3), game.event("ben", 2)])
    feed = watch(player="ava", patches="true")
    feed.next()
    ban = decide(game, "ban", playerId="ava")
    feed.change()
    assert ids(feed.views["around"]) == []
    undo(game, ban)
    feed.change()
    assert ids(feed.views["around"]) == ["ava", "ben"]


def test_board_without_its_index_is_stale_until_it_is_rebuilt(game, watch_socket, workers):
    game.mode()
    game.fill([game.event("ava", 3)])
    with as_if_large():
        feed = watch_socket(patches="true")
        feed.next()
        with workers.paused():
            redis.client().delete(*index_keys(game))
            assert feed.next()["stale"] is True
            assert watch_socket().ending() == (503, "board_rebuilding")
            game.post(game.event("ben", 4))
        feed.until(lambda message: message["type"] == "status" and not message["stale"])
    assert ids(feed.views["top"]) == ["ben", "ava"]


def test_alias_moves_on_to_the_new_season_and_an_id_stays(game, watch):
    with clock_at("2026-10-31T23:59:00Z"):
        game.mode(schedules=[{"every": "month"}])
        game.submit("ava", 1)
        by_alias, by_id = watch(patches="true"), watch("solo:2026-10")
        by_alias.next(), by_id.next()
        with clock_at("2026-11-01T00:00:00Z"):
            moved = by_alias.change()
            assert (moved["type"], moved["seasonId"], ids(moved)) == ("snapshot", "2026-11", [])
            assert by_id.until(lambda each: each["seasonState"] == "closed")["type"] == "status"
            game.submit("ben", 2)
            assert by_alias.change()["type"] == "patch"
            assert ids(by_alias.views["top"]) == ["ben"]


def test_season_is_followed_into_the_archive(game, watch_socket):
    start_season(game)
    game.submit("ava", 1)
    feed = watch_socket("solo:S7")
    feed.next()
    end_season(game, until="archived")
    feed.until(lambda message: message["seasonState"] == "archived")
    game.player("ava", name="Ava")
    assert feed.change()["entries"][0]["name"] == "Ava"


def test_deleted_mode_ends_its_feeds_and_is_not_resumed_into_its_namesake(game, watch_socket):
    game.mode()
    game.submit("ava", 1)
    feed = watch_socket(patches="true")
    feed.next()
    body_of(game.call("DELETE", "modes/solo", confirm="solo"), 200, 202)
    assert feed.ending() == (404, "board_not_found")
    game.mode()
    game.submit("ben", 2)
    first = watch_socket(after=feed, patches="true").next()
    assert (first["type"], scores(first)) == ("snapshot", [("ben", 2)])


def test_view_that_cannot_be_read_is_stale_and_holds_up_no_other_client(game, watch_socket):
    game.mode()
    game.fill([game.event("ava", 1)])
    token = game.token("ava")
    both, top = watch_socket(top=5, friends="true", by=token), watch_socket(top=5, by=token)
    both.next(), both.next(), top.next()
    with mock.patch.object(views.FriendsView, "read", side_effect=Overloaded):
        for score in (2, 3):
            game.submit("ava", score)
            assert scores(both.change()) == [("ava", score)]
            assert both.next()["stale"] is True
            assert scores(top.next()) == [("ava", score)]
    both.until(lambda message: message["type"] == "status" and not message["stale"])
    assert scores(both.views["friends"]) == [("ava", 3)]


def test_clients_are_told_while_a_turn_drags_on(game, watch_socket):
    game.mode()
    game.fill([game.event("ava", 1)])
    feed = watch_socket()
    feed.next()

    async def dragging(view, moment):
        await asyncio.Event().wait()

    with (
        mock.patch.object(broadcaster, "PATIENCE_SECONDS", 600),
        mock.patch.object(views.TopView, "read", dragging),
    ):
        game.submit("ava", 2)
        assert feed.next()["stale"] is True
