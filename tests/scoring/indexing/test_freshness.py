"""`asOf` and `stale` tell the truth."""

from datetime import UTC, datetime
from unittest import mock

from scoring import tasks
from scoring.indexing import project
from tests.support.client import ids
from tests.support.waiting import eventually


def as_of(answer):
    return datetime.fromisoformat(answer["asOf"])


def test_quiet_board_keeps_up_with_the_clock(game):
    game.mode()
    game.submit("ava", 1)
    before = game.top()
    game.settle()
    after = game.top()
    assert as_of(after) > as_of(before)
    assert (after["stale"], after["rankingVersion"]) == (False, before["rankingVersion"])


def test_board_with_no_scores_is_empty_and_fresh(game):
    game.mode()
    game.settle()
    top = game.top()
    assert (top["entries"], top["playerCount"], top["stale"]) == ([], 0, False)


def test_waiting_event_makes_its_own_mode_stale_and_no_other(game, workers):
    game.mode()
    game.mode("other")
    with workers.paused(tasks.drain):
        game.post(game.event("ava", 1))
        acknowledged = datetime.now(UTC)
        stale = eventually(lambda: (top := game.top())["stale"] and top)
        assert as_of(stale) < acknowledged
        assert game.top("other")["stale"] is False
    game.settle()
    assert (ids(game.top()), game.top()["stale"]) == (["ava"], False)


def test_unprojected_batch_holds_back_its_own_board_and_no_other(game, workers):
    game.mode(scopes=["eu"])
    game.submit("ava", 1, scopeId="eu")
    with (
        workers.paused(tasks.repair, tasks.patrol),
        mock.patch.object(project, "project", return_value=[]),
    ):
        event = game.event("ben", 2)
        game.post(event)
        acknowledged = datetime.now(UTC)
        eventually(lambda: game.get(f"events/{event['eventId']}")["status"] == "applied")
        game.settle("solo:all-time:eu")
        top = game.top()
        assert ids(top) == ["ava"]
        assert as_of(top) < acknowledged
    game.settle()
    assert ids(game.top()) == ["ben", "ava"]


def test_without_workers_every_board_turns_stale(game, workers):
    game.mode()
    game.settle()
    with workers.paused():
        stopped = datetime.now(UTC)
        stale = eventually(lambda: (top := game.top())["stale"] and top)
        assert as_of(stale) <= stopped
    eventually(lambda: not game.top()["stale"])
