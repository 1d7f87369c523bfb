"""An event that comes too late for a season says so, and an outage makes none too late."""

from datetime import UTC, datetime, timedelta

import pytest

from boards.models import Interruption, Season
from boards.rules.interruptions import InterruptionInfo, end_of_window
from scoring import tasks
from tests.support.client import body_of, ids, problem_of
from tests.support.clock import clock_at
from tests.support.interruptions import ago, forgotten_afterwards, web_silent
from tests.support.metrics import scrape
from tests.support.seasons import SEASON, state_of
from tests.support.waiting import eventually

END = datetime(2027, 1, 1, tzinfo=UTC)


def minutes_after_end(minutes):
    return None if minutes is None else END + timedelta(minutes=minutes)


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ([], 60),
        ([(-30, -10)], 60),
        ([(-30, 10)], 70),
        ([(59, 180)], 181),
        ([(60, 180)], 60),
        ([(10, 40), (20, 30), (35, 50)], 100),
        ([(10, 40), (80, 90), (100, None)], 100),
        ([(10, 40), (80, None)], None),
    ],
)
def test_late_window_runs_only_outside_the_gaps(gaps, expected):
    gaps = [InterruptionInfo(*map(minutes_after_end, gap), "outage", END) for gap in gaps]
    assert end_of_window(END, timedelta(hours=1), gaps) == minutes_after_end(expected)


def test_event_names_the_seasons_that_it_missed(game, service):
    before = scrape(service)("missed_season_events_total")
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=[{"every": "day"}, {"every": "all-time"}])
        assert "missedSeasonIds" not in game.submit("ava", 1)
        with clock_at("2025-05-02T12:00:00Z"):
            late = game.event("ben", 2, "2025-05-01T13:00:00Z")
            first, again = game.batch([late, late])
            for answer in (first, again, game.show(late), game.get(f"events/{late['eventId']}")):
                assert answer["seasonIds"] == ["all-time"]
                assert answer["missedSeasonIds"] == ["2025-05-01"]
    assert "missedSeasonIds" not in game.get("events/e1")
    assert scrape(service)("missed_season_events_total") == before + 1


def season_that_ended(game, at):
    game.mode(schedules=[{"every": "manual"}])
    game.put(SEASON, {"startsAt": ago(days=1).isoformat(), "endsAt": at.isoformat()})


def test_first_event_after_an_outage_counts_though_nobody_has_recorded_it(game, workers):
    with forgotten_afterwards(), workers.paused():
        season_that_ended(game, ago(hours=2))
        event = game.event("ava", 1, ago(hours=3))
        assert problem_of(game.post(event)) == (422, "season_closed")
        with web_silent(since=ago(hours=2.5)):
            assert body_of(game.post(event), 202)["seasonIds"] == ["S7"]
        eventually(lambda: not Interruption.objects.filter(ends_at=None).exists())


def test_workers_leave_the_window_open_through_an_outage_and_close_it_that_much_later(game):
    ends_at = ago(hours=2)
    with forgotten_afterwards():
        with web_silent(since=ends_at + timedelta(minutes=45)):
            season_that_ended(game, ends_at)
            season = Season.objects.filter(mode__game__slug=game.id)
            eventually(lambda: season.get().state != "scheduled")
            tasks.step_seasons()
            assert season.get().state == "closed"
        outage = eventually(lambda: Interruption.objects.exclude(ends_at=None).last())
        review_at = outage.ends_at + timedelta(minutes=15)
        eventually(lambda: season.get().next_step_at == review_at)
        game.submit("ava", 1, ago(hours=3))
        assert (state_of(game), ids(game.top("solo:S7"))) == ("closed", ["ava"])
        with clock_at(review_at.isoformat()):
            eventually(lambda: season.get().state == "review")
