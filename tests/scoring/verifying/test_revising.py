"""Damaged standings are kept out of final results."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from boards import locks
from boards.models import Season
from scoring import tasks
from scoring.seasons import review
from tests.scoring.verifying.tampering import drift_of, standings
from tests.support.client import ids, problem_of
from tests.support.commands import flowrank
from tests.support.moderating import decide, try_to
from tests.support.seasons import SEASON, end_season, start_season
from tests.support.waiting import eventually


@pytest.fixture
def season(game):
    start_season(game)
    game.fill([game.event(f"p{number}", number) for number in range(1, 4)])
    return Season.objects.select_related("mode__game").get(mode__game__slug=game.id)


def assert_no_revision_is_taken(game):
    for refused in [
        try_to(game, "invalidate", eventId="e1", correctFinal=True),
        try_to(game, "ban", playerId="p1", correctFinal=True),
        game.call("POST", f"{SEASON}/revisions", {"reason": "Again"}),
    ]:
        assert problem_of(refused) == (409, "state_conflict")
        assert "being repaired" in refused.json()["detail"]


def test_final_season_is_not_revised_until_its_standings_are_repaired(game, season, workers):
    end_season(game)
    with workers.paused(tasks.keep_up):
        with locks.try_job(locks.Job.RECOUNT, season.id):
            assert_no_revision_is_taken(game)
        standings(game, "p2").delete()
        assert flowrank("verify", f"{game.id}:solo:S7")[0] == 1
        assert_no_revision_is_taken(game)
    eventually(lambda: all(is_repaired for *_, is_repaired in drift_of(game)))
    eventually(lambda: decide(game, "invalidate", eventId="e1", correctFinal=True))
    eventually(lambda: ids(game.get(f"{SEASON}/results")) == ["p3", "p2"])


def test_season_is_not_sealed_in_the_middle_of_a_recount(game, season, workers):
    end_season(game, until="review")
    season.refresh_from_db()
    with workers.paused():
        with locks.try_job(locks.Job.RECOUNT, season.id), ThreadPoolExecutor(1) as finalizer:
            assert not finalizer.submit(review.seal, season).result()
        assert review.seal(season)
