"""An event ID counts once, however and whenever it is sent again."""

from collections import Counter
from datetime import UTC, datetime

import pytest
from django.db import connection

from boards.access.authentication import Caller
from boards.models import ApiKey
from scoring.accepting.accept import accept_patiently
from scoring.accepting.submission import parse
from tests.support.client import body_of, problem_of, scores
from tests.support.racing import at_once

AT = "2024-10-31T10:00:00Z"
CONFLICT = (409, "event_conflict")


def outcome(answer):
    code = answer.get("error", answer).get("code")
    return code or ("duplicate" if answer["duplicate"] else "new")


def sender_of(game):
    key = ApiKey.objects.get(game__slug=game.id, role="server")
    secret, unlimited = bytes(key.game.secret), frozenset()
    return Caller(key.game_id, game.id, secret, key.id, key.prefix, key.role, unlimited, unlimited)


@pytest.fixture
def original(game):
    for mode in ("solo", "duo"):
        game.mode(mode, policy="cumulative", scopes=["eu", "na"], tiebreaks=[{"name": "kills"}])
    event = game.event("7", 100, AT, eventId="73", tiebreaks=[3], scopeId="eu", teamId="red")
    event |= {"seasonId": "all-time", "metadata": {"map": "dunes", "laps": [1, 2]}}
    game.show(event)
    return event


def test_same_meaning_in_other_words_is_a_duplicate(game, original):
    version = game.top()["rankingVersion"]
    for respelled in [
        {},
        {"score": "100.0"},
        {"score": 1e2},
        {"tiebreaks": ["3.00"]},
        {"eventId": 73, "playerId": 7},
        {"achievedAt": "2024-10-31T15:30:00.000+05:30"},
        {"metadata": {"laps": [1.0, 2], "map": "dunes"}},
        {"gameId": game.id, "schemaVersion": 1},
        {"producerId": "another", "playerName": "Other", "country": "JP"},
    ]:
        assert body_of(game.post(original | respelled, by=game.keys["manager"]), 202) == {
            "eventId": "73",
            "status": "applied",
            "duplicate": True,
            "seasonIds": ["all-time"],
        }, respelled
    game.settle()
    assert (scores(game.top()), game.top()["rankingVersion"]) == ([("7", 100)], version)


def test_any_other_meaning_conflicts_and_changes_nothing(game, original):
    before = game.top()["entries"], game.get("events")
    changed = [
        {"modeId": "duo"},
        {"playerId": "07"},
        {"score": 101},
        {"score": 3, "tiebreaks": [100]},
        {"tiebreaks": [4]},
        {"achievedAt": "2024-10-31T10:00:00.000001Z"},
        {"scopeId": "na"},
        {"seasonId": "S7"},
        {"teamId": "blue"},
        {"metadata": {"map": "dunes", "laps": [2, 1]}},
        {"metadata": {"map": "dunes", "laps": ["1", 2]}},
        {"metadata": {"map": "dunes", "laps": [True, 2]}},
    ]
    events = [original | change | {"playerName": "Other"} for change in changed]
    for left_out in ("achievedAt", "scopeId", "teamId", "metadata"):
        events.append({field: value for field, value in original.items() if field != left_out})
    for event in events:
        assert problem_of(game.post(event))[:2] == CONFLICT, event
    game.settle()
    assert (game.top()["entries"], game.get("events")) == before


def test_default_left_out_equals_one_sent(game):
    game.mode()
    event = game.event("ava", 0)
    game.post(event)
    defaults = {"scopeId": "global", "tiebreaks": [], "metadata": {}, "score": "-0.0"}
    assert body_of(game.post(event | defaults), 202)["duplicate"] is True


def test_time_of_receipt_is_not_a_default_that_can_be_sent(game):
    game.mode()
    event = game.event("ava", 1)
    received = game.show(event)["standings"][0]["achievedAt"]
    assert problem_of(game.post(event | {"achievedAt": received}))[:2] == CONFLICT


def test_event_ids_belong_to_their_game(new_game):
    for score, game in enumerate([new_game(), new_game()]):
        game.mode()
        assert game.submit("ava", score, eventId="shared")["duplicate"] is False
        assert scores(game.top()) == [("ava", score)]


def test_first_copy_in_a_batch_wins(game):
    game.mode(policy="cumulative")
    event = game.event("ava", 10)
    results = game.batch([event | {"modeId": "duo"}, event, event | {"score": 99}, event])
    assert list(map(outcome, results)) == ["unknown_mode", "new", "event_conflict", "duplicate"]
    game.settle()
    assert scores(game.top()) == [("ava", 10)]


def test_racing_copies_count_once(game):
    game.mode(policy="cumulative")
    for _ in range(5):
        answers = at_once(game.post, [game.event("ava", 10)] * 12)
        assert Counter(outcome(each.json()) for each in answers) == {"new": 1, "duplicate": 11}
    game.settle()
    assert scores(game.top()) == [("ava", 50)]


def test_one_of_racing_meanings_wins(game):
    game.mode(policy="cumulative")
    answers = at_once(game.post, [game.event("ava", n, eventId="one") for n in range(12)])
    outcomes = [outcome(each.json()) for each in answers]
    assert Counter(outcomes) == {"new": 1, "event_conflict": 11}
    game.settle()
    assert scores(game.top()) == [("ava", outcomes.index("new"))]


def test_overlapping_batches_in_opposite_orders_count_each_event_once(game):
    game.mode(policy="cumulative")
    events = [game.event(f"p{n % 10}", 1) for n in range(200)]
    batches = at_once(game.batch, [events, events[::-1], events[50:], events[150::-1]])
    new = [each["eventId"] for results in batches for each in results if not each["duplicate"]]
    assert sorted(new) == sorted(event["eventId"] for event in events)
    game.settle()
    assert [score for _, score in scores(game.top())] == [20] * 10


@pytest.mark.parametrize("shared", ["event IDs", "players"])
def test_opposite_batches_in_separate_web_processes_do_not_deadlock(game, shared):
    """One process commits its requests in turn, so this calls `accept` on several connections."""
    game.mode(policy="cumulative")
    sender = sender_of(game)

    def commit(events):
        try:
            return accept_patiently(
                [parse(event, sender) for event in events], lambda: datetime.now(UTC)
            )
        finally:
            connection.close()

    for attempt in range(3):
        batches = [
            [game.event(f"p{attempt}-{n}", 1, playerName="P") for n in range(400)] for _ in range(4)
        ]
        if shared == "event IDs":
            batches = [batches[0]] * 4
        answers = at_once(commit, [batch[:: (-1) ** n] for n, batch in enumerate(batches)])
        new = sum(not each.duplicate for batch in answers for each in batch)
        assert new == (400 if shared == "event IDs" else 1600)
    game.settle()
    top = game.top()
    assert (top["playerCount"], top["entries"][0]["score"]) == (1200, new // 400)


def test_retry_after_the_season_closed_is_still_a_duplicate(game):
    game.mode(schedules=[{"every": "manual"}], lateWindowSeconds=300_000_000)
    ends_at = datetime.now(UTC).isoformat()
    game.put("modes/solo/seasons/S7", {"startsAt": "2024-10-01T00:00:00Z", "endsAt": ends_at})
    event = game.event("ava", 1, AT)
    game.show(event)
    game.put("modes/solo", {"lateWindowSeconds": 0})
    assert problem_of(game.post(game.event("ava", 1, AT))) == (422, "season_closed")
    retried = body_of(game.post(event), 202)
    assert (retried["duplicate"], retried["seasonIds"]) == (True, ["S7"])
    assert problem_of(game.post(event | {"score": 2}))[:2] == CONFLICT


def test_retry_after_its_scope_was_dropped_is_still_a_duplicate(game):
    game.mode(scopes=["eu"])
    event = game.event("ava", 1, scopeId="eu")
    game.show(event)
    game.put_confirmed("modes/solo", {"scopes": []})
    assert body_of(game.post(event), 202)["duplicate"] is True


def test_rotating_the_secret_key_keeps_the_duplicate_check(game, original, settings):
    settings.SECRET_KEY = "rotated-" * 8
    game.mode("another")  # Makes the web process load its keys and modes again.
    assert body_of(game.post(original), 202)["duplicate"] is True
    assert problem_of(game.post(original | {"score": 1}))[:2] == CONFLICT
    assert game.get("events/73")["status"] == "applied"
