"""What a client hears, and when."""

import time
from unittest import mock

from boards.live import broadcaster, hub
from boards.live.announcements import group_of
from boards.models import Mode
from foundation.stores import redis
from tests.support.client import ids, scores
from tests.support.live import ENVELOPE
from tests.support.waiting import eventually


def without_time(body):
    return {name: value for name, value in body.items() if name not in {"asOf", *ENVELOPE}}


def test_first_snapshots_are_the_reads(game, watch):
    game.mode(decimals=2)
    game.fill([game.event(name, f"{9 - at}.10") for at, name in enumerate(["ava", "李雷", "a/b"])])
    game.befriend("a/b", "ava")
    token = game.token("a/b")
    feed = watch(top=2, player="a/b", radius=1, friends="true", by=token)
    first = [feed.next() for _ in range(3)]
    assert [(each["type"], each["view"]) for each in first] == [
        ("snapshot", view) for view in ("top", "around", "friends")
    ]
    reads = [game.top(limit=2), game.around("a/b", radius=1), game.friends(by=token)]
    assert list(map(without_time, first)) == list(map(without_time, reads))


def test_empty_board_is_watched_from_its_first_score(game, watch):
    game.mode()
    feed = watch()
    assert feed.next()["entries"] == []
    game.submit("ava", 1)
    assert scores(feed.change()) == [("ava", 1)]


def test_client_hears_only_of_its_own_view(game, watch):
    game.mode()
    game.fill([game.event(f"p{score}", score) for score in range(10, 100, 10)])
    top, around, everything = watch(top=2), watch(player="p20", radius=1), watch(top=100)
    for feed in (top, around, everything):
        feed.next()
    game.submit("newcomer", 1)
    game.submit("p50", 65)
    everything.until(lambda message: ("p50", 65) in scores(everything.views["top"]))
    game.submit("p10", 100)
    assert ids(top.change()) == ["p10", "p90"]
    assert ids(around.change()) == ["p30", "p20", "newcomer"]


def test_busy_view_is_sent_at_most_four_times_a_second(game, watch_socket):
    game.mode()
    started = time.monotonic()
    feed = watch_socket(top=1)
    for score in range(1, 41):
        game.submit("ava", score)
    heard = 1
    while scores(feed.change()) != [("ava", 40)]:
        heard += 1
    assert heard <= 1 + 4 * (time.monotonic() - started)


def test_announcement_brings_a_change_without_polling(game, watch_socket):
    game.mode()
    game.submit("ava", 1)
    with mock.patch.object(broadcaster, "POLL_SECONDS", 600):
        feed = watch_socket()
        feed.next()
        wait_until_listening(game)
        for score in (2, 3):
            game.submit("ava", score)
            assert scores(feed.change()) == [("ava", score)]


def wait_until_listening(game):
    group = group_of(Mode.objects.get(game__slug=game.id).id)
    eventually(lambda: redis.client().pubsub_channels(f"*{group}"))


def test_lost_announcement_only_delays_a_change(game, watch_socket):
    game.mode()
    game.submit("ava", 1)
    feed = watch_socket()
    feed.next()
    with mock.patch("scoring.indexing.project.announce"):
        for score in (2, 3):
            game.submit("ava", score)
            assert scores(feed.change()) == [("ava", score)]


def test_friends_view_follows_the_list_as_well_as_the_board(game, watch_socket):
    game.mode()
    game.fill([game.event("ava", 3), game.event("ben", 2)])
    with mock.patch.object(broadcaster, "FRIENDS_POLL_SECONDS", 0):
        feed = watch_socket(friends="true", by=game.token("ben"))
        assert ids(feed.next()) == ["ben"]
        game.befriend("ben", "ava")
        assert ids(feed.change()) == ["ava", "ben"]
        game.submit("stranger", 9)
        assert feed.change()["me"]["boardRank"] == 3


def test_staleness_is_pushed_and_taken_back(game, watch_socket, workers):
    game.mode()
    game.fill([game.event("ava", 1)])
    feed = watch_socket()
    assert feed.next()["stale"] is False
    with workers.paused():
        game.post(game.event("ben", 2))
        status = feed.next()
        assert (status["type"], status["stale"], status["seasonState"]) == ("status", True, "open")
    feed.until(lambda message: message["type"] == "status" and not message["stale"])
    assert ids(feed.views["top"]) == ["ben", "ava"]


def test_heartbeat_carries_the_player_count(game, watch):
    game.mode()
    game.submit("ava", 9)
    with mock.patch.object(hub, "HEARTBEAT_SECONDS", 0):
        feed = watch(top=1)
        feed.next()
        game.submit("ben", 1)
        assert feed.until(lambda message: message["playerCount"] == 2)["type"] == "status"


def test_team_and_its_roster_are_watched_like_any_board(game, watch_socket):
    game.mode(teams={})
    game.fill([game.event("ava", 5, teamId="red")], "solo:current:teams")
    team = watch_socket("solo:current:teams", player="red")
    roster = watch_socket("solo:current:team-red")
    assert (scores(team.next()), scores(roster.next())) == ([("red", 5)], [("ava", 5)])
    game.submit("ben", 7, teamId="red")
    assert scores(team.change()) == [("red", 12)]
    assert scores(roster.change()) == [("ben", 7), ("ava", 5)]
