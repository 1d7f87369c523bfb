"""An event that makes applying fail is set aside in a case, and everyone else goes on."""

from contextlib import contextmanager
from datetime import UTC, datetime
from unittest import mock

import pytest
from django.db import connection

from boards.models import InboxItem, Season
from boards.policies.policy import Policy
from scoring.applying import failures
from scoring.seasons import review
from tests.moderation.calls import finished, status_of
from tests.support.client import problem_of, scores
from tests.support.faults import POISON, failing
from tests.support.moderating import decide, open_cases, try_to, undo
from tests.support.waiting import eventually


@pytest.fixture
def poisoned(game):
    game.mode(checks={"maxScore": 100})
    with failing():
        game.fill([game.event("ava", 1), game.event("ava", 50, eventId=POISON)])
    return game


@contextmanager
def failing_in_postgresql(state):
    def fail(*_):
        with connection.cursor() as cursor:
            cursor.execute(f"DO $$ BEGIN RAISE SQLSTATE '{state}'; END $$")

    with mock.patch.object(Policy, "of_event", side_effect=fail) as count:
        yield count


def test_others_go_on_fresh_and_the_case_says_why_without_internals(game):
    game.mode()
    events = [game.event(f"p{number}", number) for number in range(40)]
    events[17]["eventId"] = POISON
    with failing():
        game.fill(events)
    assert game.top()["playerCount"] == 39
    event = game.get(f"events/{POISON}")
    assert (event["status"], event["reason"]) == ("under_review", "apply_failed")
    (case,) = open_cases(game)
    assert case["playerId"] == "p17"
    (hold,) = game.get(f"cases/{case['caseId']}")["holds"]
    assert (hold["eventId"], hold["reason"], hold["value"]) == (POISON, "apply_failed", None)


def test_season_is_not_finalized_without_it(poisoned):
    season = Season.objects.get(mode__game__slug=poisoned.id)
    assert review.obstacles(season) == ["1 of its events are held for review"]


def test_retry_is_refused_while_it_fails_and_counts_it_once_fixed(poisoned):
    with failing():
        assert problem_of(try_to(poisoned, "retry", eventId=POISON)) == (409, "state_conflict")
    assert status_of(poisoned, POISON) == "under_review"
    retried = decide(poisoned, "retry", eventId=POISON)
    assert scores(poisoned.top()) == [("ava", 50)]
    assert open_cases(poisoned) == []
    undo(poisoned, retried)
    assert scores(poisoned.top()) == [("ava", 1)]
    assert len(open_cases(poisoned)) == 1


def test_retried_event_still_meets_the_checks(poisoned):
    poisoned.mode(checks={"maxScore": 10})
    decide(poisoned, "retry", eventId=POISON)
    (case,) = open_cases(poisoned)
    (hold,) = poisoned.get(f"cases/{case['caseId']}")["holds"]
    assert (hold["reason"], hold["event"]["status"]) == ("score_too_high", "under_review")
    assert scores(poisoned.top()) == [("ava", 1)]
    by_another = try_to(poisoned, "retry", eventId="e1")
    assert problem_of(by_another) == (409, "state_conflict")


def test_it_can_be_invalidated_though_nothing_of_its_player_can_be_counted(poisoned):
    with failing(lambda event_id: True):
        decide(poisoned, "invalidate", eventId=POISON)
    assert (status_of(poisoned, POISON), open_cases(poisoned)) == ("rejected", [])


def test_bulk_retry_passes_over_what_still_fails(poisoned):
    with failing(lambda event_id: event_id == "fixed"):
        poisoned.fill([poisoned.event("ben", 9, eventId="fixed")])
    case_ids = [case["caseId"] for case in open_cases(poisoned)]
    with failing():
        asked = {"action": "retry", "reason": "fixed", "caseIds": case_ids}
        assert finished(poisoned, poisoned.call("POST", "bulk-decisions", asked))["decided"] == 1
    assert [case["playerId"] for case in open_cases(poisoned)] == ["ava"]


def test_player_whose_every_event_fails_makes_one_case(game):
    game.mode()
    events = [game.event("ava", number, eventId=f"{POISON}{number}") for number in range(300)]
    with failing():
        game.fill([*events, game.event("ben", 1)])
    assert [(case["playerId"], case["heldCount"]) for case in open_cases(game)] == [("ava", 300)]
    assert scores(game.top()) == [("ben", 1)]


@pytest.mark.parametrize("state", ["40P01", "53100", "57014", "55P03", "25006", "42703"])
def test_fault_of_the_server_is_not_blamed_on_an_event(game, state):
    game.mode()
    event = game.event("ava", 1)
    with failing_in_postgresql(state) as count:
        game.post(event)
        eventually(lambda: count.call_count > (12 if state == "57014" else 1))
    eventually(lambda: status_of(game, event["eventId"]) == "applied")
    assert open_cases(game) == []


def test_fault_that_hits_every_event_opens_few_cases_and_the_rest_count_later(game):
    game.mode()
    waiting = InboxItem.objects.filter(mode__game__slug=game.id)
    with failing_in_postgresql("22003"), mock.patch.object(failures, "MAX_PLAYERS_OF_A_MODE", 2):
        game.batch([game.event(f"p{number}", number) for number in range(5)])
        eventually(lambda: not waiting.filter(retry_at=None).exists())
    assert len(open_cases(game)) == 2
    waiting.update(retry_at=datetime.now(UTC))
    eventually(lambda: game.top()["playerCount"] == 3)
