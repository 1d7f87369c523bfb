"""Which final seasons have decisions that their results do not reflect."""

from datetime import UTC, datetime, timedelta

import pytest

from boards.models import Player
from scoring.review import skipped
from tests.support.client import body_of
from tests.support.moderating import decide, undo
from tests.support.seasons import end_season, revise, start_season
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def final_season(game):
    start_season(game)
    game.fill([game.event(f"p{n}", 100 - n, producerId=f"server-{n}") for n in (1, 2, 3)])
    decide(game, "ban", playerId="p3")
    end_season(game)


def unreflected(game):
    players = Player.objects.filter(game__slug=game.id).order_by("external_id")
    return [player.external_id for player in players if skipped.seasons_to_correct(player.id)]


def test_decision_is_unreflected_until_it_is_undone(game):
    assert unreflected(game) == []
    for action, subject, player in [
        ("invalidate", {"eventId": "e1"}, "p1"),
        ("correct", {"eventId": "e2", "score": 5}, "p2"),
        ("ban", {"playerId": "p1"}, "p1"),
        ("unban", {"playerId": "p3"}, "p3"),
    ]:
        decision = decide(game, action, **subject)
        assert unreflected(game) == [player], action
        undo(game, decision)
        assert unreflected(game) == [], action


def test_correction_reflects_one_player_and_a_revision_all(game):
    decide(game, "invalidate", eventId="e1")
    decide(game, "ban", playerId="p2")
    decide(game, "unban", playerId="p3")
    decide(game, "invalidate", eventId="e1", correctFinal=True)
    assert unreflected(game) == ["p2", "p3"]
    revise(game)
    eventually(lambda: unreflected(game) == [])


def test_bulk_decision_counts_and_a_ban_that_has_ended_does_not(game):
    now = datetime.now(UTC)
    decide(game, "ban", playerId="p2", until=(now + timedelta(seconds=1)).isoformat())
    span = {"since": (now - timedelta(hours=1)).isoformat(), "until": now.isoformat()}
    asked = {"action": "invalidate", "reason": "hacked", "producerId": "server-1", **span}
    body_of(game.call("POST", "bulk-decisions", asked), 202)
    eventually(lambda: unreflected(game) == ["p1"])
