"""Which country board of an ended season a player is on."""

from datetime import UTC, datetime, timedelta

import pytest

from scoring import tasks
from tests.support.client import ids
from tests.support.commands import flowrank
from tests.support.seasons import SEASON, end_season, transition

ENDED_AT = datetime.now(UTC) - timedelta(minutes=10)
IN_TIME = ENDED_AT - timedelta(minutes=5)


def ended_season(game, **rules):
    game.mode(
        schedules=[{"every": "manual"}, {"every": "all-time"}], lateWindowSeconds=86400, **rules
    )
    game.put(SEASON, {"startsAt": "2026-01-01T00:00:00Z", "endsAt": ENDED_AT.isoformat()})


def on_board(game, country):
    game.settle("solo:S7")
    return ids(game.top(f"solo:S7:country-{country}"))


BEFORE = {
    "known, with no score": lambda game: game.player("ava"),
    "named since the end": lambda game: game.player("ava", name="Ava"),
    "on the board with a better score": lambda game: game.submit("ava", 9, IN_TIME),
    "in that country since the end": lambda game: [
        game.player("ava", country=each) for each in (None, "DE")
    ],
}


@pytest.mark.parametrize("before", BEFORE)
def test_a_first_country_that_comes_with_a_late_score_counts(game, before):
    ended_season(game, countryBoards=True)
    BEFORE[before](game)
    game.submit("ava", 5, IN_TIME, country="DE")
    assert on_board(game, "DE") == ["ava"]
    assert flowrank("verify", f"{game.id}:solo:S7")[0] == 0


def test_only_a_first_country_with_a_late_score_changes_an_ended_season(game):
    ended_season(game, countryBoards=True)
    game.fill(
        [game.event("ava", 1, IN_TIME, country="JP"), game.event("ben", 1, IN_TIME)], "solo:S7"
    )
    game.player("ava", country="DE")
    game.player("ben", country="DE")
    game.submit("ava", 2, IN_TIME, country="DE")
    assert (on_board(game, "DE"), on_board(game, "JP")) == ([], ["ava"])


def test_country_boards_turned_on_after_the_end_are_whole_before_it_is_final(game, workers):
    ended_season(game)
    game.submit("ava", 9, IN_TIME, country="DE")
    game.player("ava", country="JP")
    end_season(game, until="review")
    game.settle("solo:S7")
    with workers.paused(tasks.drain):
        game.put("modes/solo", {"countryBoards": True})
        assert transition(game, "finalized").status_code == 202
    end_season(game)
    assert ids(game.get(f"{SEASON}/results", scope="country-DE")) == ["ava"]
