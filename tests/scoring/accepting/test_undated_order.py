"""Undated events keep the order in which they were sent. Their IDs here sort the other way."""

from datetime import UTC, datetime, timedelta

import time_machine

from scoring.accepting.rising_times import RisingTimes
from tests.support.client import body_of, ids, problem_of, scores


def matches(game):
    return [
        game.event("ava", 1500, eventId="match-9"),
        game.event("ava", 1620, eventId="match-10"),
    ]


def test_the_last_of_a_batch_is_the_latest_and_a_retry_is_a_duplicate(game):
    game.mode(policy="latest")
    game.fill(matches(game))
    assert scores(game.top()) == [("ava", 1620)]
    assert [each["duplicate"] for each in game.batch(matches(game)[::-1])] == [True, True]


def test_a_tie_in_one_batch_goes_to_the_first_sent(game):
    game.mode()
    game.fill([game.event("zoe", 5), game.event("abe", 5)])
    assert ids(game.top()) == ["zoe", "abe"]


def test_requests_within_one_tick_of_the_clock_keep_their_order(game):
    game.mode(policy="latest")
    with time_machine.travel(datetime.now(UTC), tick=False):
        for event in matches(game):
            body_of(game.post(event), 202)
    game.settle()
    assert scores(game.top()) == [("ava", 1620)]


def test_a_clock_that_is_set_far_back_is_believed():
    times, noon = RisingTimes(), datetime(2027, 1, 1, 12, tzinfo=UTC)
    assert times.next(noon) < times.next(noon - timedelta(milliseconds=500))
    assert times.next(noon - timedelta(hours=1)) == noon - timedelta(hours=1)


def test_only_a_time_of_sending_may_differ_in_a_repeat(game):
    game.mode()
    undated = game.event("ava", 1)
    first, second = (undated | {"achievedAt": f"2026-05-0{day}T00:00:00Z"} for day in (1, 2))
    body_of(game.post(first | {"autoDated": True}), 202)
    for repeat in (second | {"autoDated": True}, undated):
        assert body_of(game.post(repeat), 202)["duplicate"]
    assert problem_of(game.post(second))[1] == "event_conflict"
    assert game.get(f"events/{undated['eventId']}")["achievedAt"] == first["achievedAt"]
