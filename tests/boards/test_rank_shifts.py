"""A friends board that is read again on a moving board, which shifts the ranks that it had."""

import random
from unittest import mock

import pytest

from boards.ranking import index
from boards.reads.sources import rank_shifts
from foundation.stores import redis
from tests.support import stores
from tests.support.client import body_of
from tests.support.waiting import eventually

PLAYERS = [f"p{number}" for number in range(40)]
FRIENDS = [*PLAYERS[:10], "late"]


@pytest.fixture(autouse=True)
def every_index_logs(monkeypatch):
    monkeypatch.setattr(index, "MIN_PLAYERS_TO_LOG", 0)
    with stores.as_if_large():
        yield


def play(game, ranking="ordinal"):
    game.mode(policy="latest", ranking=ranking)
    game.fill([game.event(player, number % 12) for number, player in enumerate(PLAYERS)])
    game.befriend(*FRIENDS)
    game.friends(playerId="p0")


def check_friends(game):
    """Holds the friends board to the top, and returns whether Redis looked the friends up."""
    with mock.patch.object(redis.index, "call_with_run", wraps=redis.index.call_with_run) as calls:
        friends = game.friends(playerId="p0")
    top = game.top(limit=100)
    assert [
        (each["playerId"], each["boardRank"], each["score"]) for each in friends["entries"]
    ] == [
        (each["playerId"], each["rank"], each["score"])
        for each in top["entries"]
        if each["playerId"] in FRIENDS
    ]
    for field in ("rankingVersion", "playerCount"):
        assert friends[field] == top[field]
    return any(b"players" in call.args[0] for call in calls.call_args_list)


@pytest.mark.parametrize("ranking", ["ordinal", "competition"])
def test_friends_are_looked_up_again_only_when_one_of_them_changes(game, ranking):
    play(game, ranking)
    chance = random.Random(1)
    for changed in (["p11"], ["p12", "new", "p11"], ["p3"], ["p20"], ["late"], ["p21", "p30"]):
        for player in changed:
            game.submit(player, chance.randrange(12))
        assert check_friends(game) == (changed[0] in FRIENDS)


def test_friends_are_looked_up_again_after_a_gap_in_the_log(game):
    play(game)
    game.submit("p20", 100)
    redis.client().delete(stores.layout_of(game).log_key)
    game.submit("p21", 100)
    assert check_friends(game)
    game.submit("p22", 100)
    assert not check_friends(game)


def test_friends_board_is_the_same_however_often_it_is_read(game):
    play(game)
    game.player("p9", name="100%d %s")
    eventually(lambda: game.rank("p9")["entry"]["name"])
    first, *later = (game.friends(playerId="p0", limit=n)["entries"] for n in (9, 9, 2, 9, 9))
    assert first[0]["name"] == "100%d %s"
    assert later == [first, first[:2], first, first]


def test_a_process_keeps_only_so_many_changes(game, monkeypatch):
    monkeypatch.setattr(rank_shifts, "MAX_CHANGES_A_BOARD", 1)
    play(game)
    for player, is_looked_up in (("p20", False), ("p21", True), ("p22", False)):
        game.submit(player, 100)
        assert check_friends(game) == is_looked_up


@pytest.mark.parametrize("min_players", [0, len(PLAYERS) + 1], ids=["large", "no longer large"])
def test_erased_player_leaves_the_log_and_the_ranks(game, monkeypatch, min_players):
    def is_logged():
        return b"forget-me" in b"".join(redis.client().lrange(log_key, 0, -1))

    play(game)
    log_key = stores.layout_of(game).log_key
    game.submit("forget-me", 100)
    assert is_logged() and not check_friends(game)
    monkeypatch.setattr(index, "MIN_PLAYERS_TO_LOG", min_players)
    body_of(game.call("DELETE", "players/forget-me"), 200, 202)
    eventually(lambda: game.top()["playerCount"] == len(PLAYERS))
    assert not is_logged()
    check_friends(game)
