"""A top page is sent again only if something in it has changed."""

from datetime import datetime

import pytest

from tests.support.client import body_of, ids
from tests.support.waiting import eventually


@pytest.fixture
def tag(game):
    game.mode()
    game.fill([game.event("ava", 2), game.event("ben", 1)])
    return fresh_tag(game)


def fresh_tag(game, **query):
    def read():
        response = game.read("solo", "top", **query)
        return not body_of(response)["stale"] and response.headers["etag"]

    return eventually(read)


def ask(game, held, board="solo", **query):
    return game.read(board, "top", headers={"If-None-Match": held}, **query)


def test_unchanged_page_is_not_sent_again(game, tag):
    as_of = datetime.fromisoformat(game.top()["asOf"])
    eventually(lambda: datetime.fromisoformat(game.top()["asOf"]) > as_of)
    for held in (tag, tag.removeprefix("W/"), f'"other", {tag}', "*"):
        response = ask(game, held)
        assert (response.status_code, response.content) == (304, b"")
        assert response.headers["etag"] == tag
    assert ask(game, '"other"').status_code == 200


def test_event_that_changes_no_entry_keeps_the_tag(game, tag):
    game.submit("ava", 0)
    assert fresh_tag(game) == tag


def test_new_score_or_name_changes_the_tag(game, tag):
    game.submit("ben", 3)
    assert ids(body_of(ask(game, tag))) == ["ben", "ava"]
    tag = fresh_tag(game)
    game.player("ben", name="Ben")
    game.settle()
    assert body_of(ask(game, tag))["entries"][0]["name"] == "Ben"


def test_newcomer_below_the_page_changes_the_tag(game, tag):
    tag = fresh_tag(game, limit=2)
    game.submit("eli", 0)
    page = body_of(ask(game, tag, limit=2))
    assert page["playerCount"] == 3
    assert page["nextCursor"]


def test_tag_belongs_to_one_page(game, tag):
    for query in ({"limit": 1}, {"fromRank": 2}, {"cursor": game.top(limit=1)["nextCursor"]}):
        assert ask(game, tag, **query).status_code == 200


def test_tag_of_an_empty_board_does_not_fit_another(game):
    game.mode(scopes=["eu"])
    assert ask(game, fresh_tag(game), "solo:all-time:eu").status_code == 200


def test_tag_does_not_hide_that_the_board_went_stale(game, workers, tag):
    with workers.paused():
        game.post(game.event("eli", 9))
        assert eventually(lambda: body_of(ask(game, tag)))["stale"] is True
