"""`?wait=true`."""

import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.support.client import body_of, scores
from tests.support.racing import at_once
from tests.support.waiting import eventually


def summary(answer):
    return [(each["rank"], each["score"], each["previousScore"]) for each in answer["standings"]]


def test_answer_has_the_rank_and_the_previous_score(game):
    game.mode()
    game.submit("ben", 50)
    first = game.submit("ava", 0)
    assert (first["status"], summary(first)) == ("applied", [(2, 0, None)])
    assert summary(game.submit("ava", 70)) == [(1, 70, 0)]
    assert summary(game.submit("ava", 60)) == [(1, 70, 70)]


def test_previous_score_has_the_decimals_of_the_mode(game):
    game.mode(policy="cumulative", decimals=2)
    game.submit("ava", "0.10")
    assert summary(game.submit("ava", "0.20")) == [(1, Decimal("0.30"), Decimal("0.10"))]


def test_read_after_the_answer_shows_the_event(game):
    game.mode(policy="cumulative")
    for total in range(1, 16):
        version = game.submit("ava", 1)["standings"][0]["rankingVersion"]
        top = game.top()
        assert scores(top) == [("ava", total)]
        assert top["rankingVersion"] >= version


def test_global_board_of_the_first_schedule_comes_first(game):
    schedules = [{"every": "manual"}, {"every": "all-time"}]
    game.mode(schedules=schedules, scopes=["eu", "na"], countryBoards=True)
    game.put("modes/solo/seasons/zeta", {"startsAt": "2024-01-01T00:00:00Z"})
    game.submit("ava", 9, scopeId="na", country="DE")
    standings = game.submit("ava", 5, scopeId="eu")["standings"]
    found = {each["boardId"]: (each["score"], each["previousScore"]) for each in standings}
    assert standings[0]["boardId"] == f"{game.id}:solo:zeta:global"
    assert found == {
        f"{game.id}:solo:{season}:{scope}": expected
        for season in ("zeta", "all-time")
        for scope, expected in [("global", (9, 9)), ("eu", (5, None)), ("country-DE", (9, 9))]
    }


def test_retry_gets_the_same_standings(game):
    game.mode()
    game.submit("ava", 1)
    event = game.event("ava", 2)
    first, again = game.show(event), game.show(event)
    assert again["duplicate"] is True
    assert summary(first) == summary(again) == [(1, 2, 1)]


def test_each_of_racing_events_has_its_own_previous_score(game):
    game.mode(policy="cumulative")
    answers = at_once(game.show, [game.event("ava", 1) for _ in range(8)])
    assert {each["standings"][0]["previousScore"] for each in answers} == {None, *range(1, 8)}


def test_waiting_ends_after_two_seconds_with_the_plain_answer(game, workers):
    game.mode()
    with workers.paused():
        started = time.monotonic()
        response = game.post(game.event("ava", 1, eventId="slow"), wait="true")
        assert 1.9 < time.monotonic() - started < 3.5
    assert body_of(response, 202) == {
        "eventId": "slow",
        "status": "accepted",
        "duplicate": False,
        "seasonIds": ["all-time"],
    }
    game.settle()
    assert scores(game.top()) == [("ava", 1)]


def test_duplicate_waits_too(game, workers):
    game.mode()
    event = game.event("ava", 1)
    with ThreadPoolExecutor(1) as pool:
        with workers.paused():
            game.post(event)
            marker = game.event("ben", 0, eventId="marker")
            waiting = pool.submit(game.batch, [event, marker], wait="true")
            eventually(lambda: game.get("events/marker"))
            assert not waiting.done()
        answer, _ = waiting.result()
    assert (answer["status"], answer["duplicate"]) == ("applied", True)
    assert answer["standings"][0]["score"] == 1


def test_rejected_event_gets_the_plain_answer(game):
    game.mode(policy="cumulative")
    game.submit("ava", 2**63 - 1)
    answer = body_of(game.post(game.event("ava", 1), wait="true"), 202)
    assert (answer["status"], "standings" in answer) == ("rejected", False)


def test_hidden_player_gets_their_standings(game):
    game.mode()
    game.player("ava", visibility="private")
    assert summary(game.submit("ava", 3)) == [(1, 3, None)]


@pytest.mark.parametrize(
    ("rules", "moves"),
    [
        ({}, [(5, None), (4, 5), (1, 4), (1, 1), (5, 1)]),
        ({"shards": 3}, [(5, None), (4, 5), (1, 4), (1, 1), (5, 1)]),
        ({"ranking": "competition"}, [(5, None), (2, 5), (1, 2), (1, 1), (5, 1)]),
        ({"ranking": "dense"}, [(4, None), (2, 4), (1, 2), (1, 1), (4, 1)]),
    ],
)
def test_previous_rank_is_that_of_the_standing_before(game, rules, moves):
    game.mode(policy="latest", **rules)
    game.fill([game.event(*each) for each in [("a", 90), ("b", 50), ("c", 50), ("d", 20)]])
    standings = [game.submit("ava", score)["standings"][0] for score in (10, 50, 95, 99, 0)]
    assert [(each["rank"], each["previousRank"]) for each in standings] == moves


def test_previous_rank_leaves_out_what_others_did(game):
    game.mode()
    game.submit("ava", 10)
    worse = game.event("ava", 5)
    game.show(worse)
    game.submit("ben", 20)
    [standing] = game.show(worse)["standings"]
    assert (standing["rank"], standing["previousRank"]) == (2, 2)
