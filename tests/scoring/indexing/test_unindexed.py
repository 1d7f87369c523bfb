"""Boards that have no index, of a kind of their own so that no other feature is in play."""

from unittest import mock

import pytest

from boards.live import broadcaster
from boards.models import Board, OutboxRecord
from boards.scopes.kind import ScopeKind
from tests.support.client import problem_of, scores
from tests.support.live import Feed
from tests.support.scopes import registered


class Room(ScopeKind):
    name, prefix, has_index = "room", "room-", False


@pytest.fixture
def rooms(game):
    with registered(Room()):
        game.mode(scopes=["room-1", "room-2"])
        yield game


def test_board_is_read_fresh_without_a_record_or_an_index(rooms):
    rooms.fill([rooms.event(f"p{n}", n, scopeId=f"room-{1 + n % 2}") for n in range(4)])
    before = rooms.top("solo:all-time:room-1")
    answer = rooms.submit("p0", 9, scopeId="room-1")
    after = rooms.top("solo:all-time:room-1")
    assert [each["rank"] for each in answer["standings"]] == [1, 1]
    assert (scores(before), scores(after)) == ([("p2", 2), ("p0", 0)], [("p0", 9), ("p2", 2)])
    assert after["rankingVersion"] > before["rankingVersion"]
    rooms.settle("solo:all-time:room-2")
    boards = Board.objects.filter(season__mode__game__slug=rooms.id, scope__startswith="room-")
    assert [(each.player_count, each.layouts) for each in boards] == [(2, []), (2, [])]
    assert not OutboxRecord.objects.filter(board__in=boards).exists()


def test_live_feed_is_woken_without_polling(rooms):
    with mock.patch.object(broadcaster, "POLL_SECONDS", 600):
        feed = Feed(rooms, "websocket", "solo:all-time:room-1")
        try:
            assert feed.next()["entries"] == []
            for score in (1, 2):
                rooms.submit("ava", score, scopeId="room-1")
                assert scores(feed.change()) == [("ava", score)]
        finally:
            feed.close()


@pytest.mark.parametrize("scope", ["league-a", "team-a"])
def test_mode_cannot_declare_such_a_scope(game, scope):
    response = game.call("PUT", "modes/solo", {"policy": "highest", "scopes": [scope]})
    assert problem_of(response) == (400, "invalid_request", "scopes")
