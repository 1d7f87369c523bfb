import itertools

import pytest

from moderation.decisions import bulk_parts, log
from tests.moderation.calls import finished, report
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.moderating import decide, open_cases

SENT = {"producerId": "bad", "since": "2020-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z"}
BEFORE = [("ava", 31), ("ben", 20)]


def start(game, action="invalidate", headers=None, **selection):
    body = {"action": action, "reason": "A bad build"} | selection
    return game.call("POST", "bulk-decisions", body, headers=headers)


def undo_bulk(game, bulk):
    path = f"bulk-decisions/{bulk['bulkId']}/undo"
    return finished(game, game.call("POST", path, {"reason": "wrong"}))


@pytest.fixture
def flooded(game, monkeypatch):
    """Five events of one producer in each of two modes, which take three parts."""
    monkeypatch.setattr(bulk_parts, "EVENTS_PER_PART", 2)
    for mode in ("solo", "duo"):
        game.mode(mode, policy="cumulative")
        players = ["ava", "ben", "ava", "ben", "ava"]
        events = [game.event(each, 10, modeId=mode, producerId="bad") for each in players]
        game.fill([*events, game.event("ava", 1, modeId=mode, producerId="good")], mode)
    return game


def test_all_that_a_producer_sent_is_invalidated_and_restored(flooded, receiver):
    receiver.subscribe(flooded, types=["decision.made", "decisions.bulk"])
    bulk = finished(flooded, start(flooded, **SENT))
    assert (bulk["total"], bulk["done"], bulk["decided"]) == (10, 10, 10)
    assert scores(flooded.top()) == scores(flooded.top("duo")) == [("ava", 1)]
    assert undo_bulk(flooded, bulk)["bulkId"] == undo_bulk(flooded, bulk)["bulkId"]
    assert scores(flooded.top()) == scores(flooded.top("duo")) == BEFORE
    announced = [(each.type, each.data["action"]) for each in receiver.wait_for(2)]
    assert announced == [("decisions.bulk", "invalidate"), ("decisions.bulk", "undo")]


def test_bulk_and_its_undo_resume_after_a_part_is_killed(flooded, monkeypatch):
    append, calls = log.append, itertools.count()

    def dying(*arguments):
        made = append(*arguments)
        if next(calls) % 3 == 1:
            raise RuntimeError("killed")
        return made

    monkeypatch.setattr(log, "append", dying)
    bulk = finished(flooded, start(flooded, modeId="solo", **SENT))
    assert (scores(flooded.top()), scores(flooded.top("duo"))) == ([("ava", 1)], BEFORE)
    undo_bulk(flooded, bulk)
    assert (scores(flooded.top()), len(flooded.get("decisions")["decisions"])) == (BEFORE, 10)


def test_undo_leaves_what_was_decided_apart(flooded):
    decide(flooded, "invalidate", eventId="e1")
    undo_bulk(flooded, finished(flooded, start(flooded, **SENT)))
    assert scores(flooded.top()) == [("ava", 21), ("ben", 20)]


def test_idempotency_key_names_one_bulk_decision(flooded):
    once = {"Idempotency-Key": "k1"}
    first, again = (finished(flooded, start(flooded, headers=once, **SENT)) for _ in range(2))
    assert first == again
    assert problem_of(start(flooded, "approve", once, **SENT)) == (409, "state_conflict")


def test_misspelt_mode_is_refused(flooded):
    assert problem_of(start(flooded, modeId="slo", **SENT)) == (422, "unknown_mode", "modeId")


@pytest.mark.parametrize(
    ("action", "ranked", "still_open"),
    [("approve", ["ben", "ava"], 1), ("dismiss", ["ava"], 1), ("ban", [], 1)],
)
def test_chosen_cases_are_decided_and_undone_together(game, action, ranked, still_open):
    game.mode(checks={"maxScore": 10})
    game.fill([game.event("ava", 1), game.event("ben", 50)])
    body_of(report(game, "ava"), 201)
    bulk = finished(game, start(game, action, caseIds=[c["caseId"] for c in open_cases(game)]))
    assert (ids(game.top()), len(open_cases(game))) == (ranked, still_open)
    undo_bulk(game, bulk)
    assert (ids(game.top()), len(open_cases(game))) == (["ava"], 2)
