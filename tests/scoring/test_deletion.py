"""Deleting a mode."""

import pytest

from boards.models import FinalAward, FinalEntry, InboxItem, Mode, Revision, Standing
from foundation.stores import redis
from scoring import tasks
from scoring.models import Event, EventContext, ModePurge, Receipt
from tests.support.client import body_of, ids, problem_of
from tests.support.seasons import end_season, start_season
from tests.support.waiting import eventually


def delete(game, **params):
    return game.call("DELETE", "modes/solo", **params)


@pytest.mark.parametrize("params", [{}, {"confirm": "other"}])
def test_deleting_needs_the_mode_named_again(game, params):
    game.mode()
    assert problem_of(delete(game, **params)) == (400, "invalid_request", "confirm")
    assert game.get("modes/solo")["modeId"] == "solo"


def test_mode_made_again_shows_nothing_old_and_its_event_ids_are_free(game, workers):
    game.mode()
    game.submit("old", 9, eventId="reused")
    assert ids(game.top()) == ["old"]
    with workers.paused(tasks.purge):
        assert body_of(delete(game, confirm="solo"))["modeId"] == "solo"
        assert problem_of(game.read("solo", "top")) == (404, "board_not_found")
        assert problem_of(game.call("GET", "events/reused")) == (404, "not_found")
        assert problem_of(game.post(game.event("old", 9, eventId="reused")))[1] == "unknown_mode"
        game.mode()
        assert (game.top()["entries"], game.rank("old")["entry"]) == ([], None)
        assert game.get("events", playerId="old")["events"] == []
        assert game.submit("new", 1, eventId="reused")["duplicate"] is False
        game.player("old", name="Renamed")
        game.settle()
    eventually(lambda: not ModePurge.objects.exists())
    assert game.submit("new", 1, eventId="reused")["duplicate"] is True
    assert ids(game.top()) == ["new"]


def test_deleted_mode_is_cleared_away_and_others_are_untouched(game, workers):
    start_season(game, [{"id": "gold", "toRank": 1}], scopes=["eu"])
    game.mode("other")
    game.submit("ava", 1, modeId="other")
    game.submit("ava", 2, scopeId="eu")
    end_season(game)
    game.put("modes/solo/seasons/S8", {"startsAt": game.get("modes/solo/seasons/S7")["endsAt"]})
    mode = Mode.objects.get(game__slug=game.id, slug="solo")
    seasons = list(mode.seasons.values_list("id", flat=True))
    revision = Revision.objects.get(season_id__in=seasons)
    with workers.paused(tasks.drain):
        body_of(game.post(game.event("unapplied", 3)), 202)
        delete(game, confirm="solo")
    assert game.get("players/ava/rewards")["rewards"] == []
    eventually(lambda: not ModePurge.objects.exists())
    eventually(lambda: not InboxItem.objects.filter(mode_id=mode.id).exists())
    for left in (
        Event.objects.filter(mode_id=mode.id),
        EventContext.objects.filter(mode_id=mode.id),
        Receipt.objects.filter(mode_id=mode.id),
        Standing.objects.filter(season_id__in=seasons),
        Revision.objects.filter(season_id__in=seasons),
        FinalAward.objects.filter(revision_id=revision.id),
        FinalEntry.objects.filter(player__game__slug=game.id),
    ):
        assert not left.exists()
    assert list(redis.client().scan_iter(f"fr:{{{mode.uid}:*", count=10_000)) == []
    assert ids(game.top("other")) == ["ava"]
