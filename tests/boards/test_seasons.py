"""Which season a result counts in, and which one a board ID means."""

import pytest

from boards.models import Season
from scoring import tasks
from tests.support.client import body_of, ids, problem_of, scores
from tests.support.clock import clock_at
from tests.support.waiting import eventually

MONTHLY = [{"every": "month"}]
DAILY = [{"every": "day"}]
MANUAL = [{"every": "manual"}]


def test_beat_opens_each_month(game):
    rows = Season.objects.filter(mode__game__slug=game.id).order_by("slug")
    with clock_at("2025-01-31T23:00:00Z"):
        game.mode(schedules=MONTHLY)
        with clock_at("2025-03-01T00:00:01Z"):
            eventually(
                lambda: [row.slug for row in rows.all()] == ["2025-01", "2025-02", "2025-03"]
            )
            assert game.get("modes/solo/seasons/current")["state"] == "open"


def test_right_month_is_used_while_beat_is_down_and_old_ones_stay_readable(game, workers):
    with workers.paused(tasks.step_seasons), clock_at("2025-01-31T23:00:00Z"):
        game.mode(schedules=MONTHLY)
        game.submit("ava", 1)
        with clock_at("2025-03-01T00:00:01Z"):
            empty = game.top()
            assert (empty["seasonId"], empty["entries"]) == ("2025-03", [])
            assert game.submit("ben", 2)["seasonIds"] == ["2025-03"]
            assert ids(game.top("solo:this-month")) == ["ben"]
            assert ids(game.top("solo:2025-01")) == ["ava"]
            assert game.top("solo:last-month")["seasonId"] == "2025-02"


def test_result_from_before_midnight_counts_yesterday(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=DAILY)
        with clock_at("2025-05-02T00:01:00Z"):
            assert game.submit("ava", 1, "2025-05-01T23:59:00Z")["seasonIds"] == ["2025-05-01"]
            yesterday = game.top("solo:yesterday")
            assert (ids(yesterday), yesterday["seasonState"]) == (["ava"], "closed")
            assert ids(game.top("solo:today")) == []


def test_result_too_late_for_the_day_counts_all_time_only(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=[*DAILY, {"every": "all-time"}])
        with clock_at("2025-05-02T03:00:00Z"):
            late = "2025-05-01T22:00:00Z"
            assert game.submit("ava", 1, late)["seasonIds"] == ["all-time"]
            assert ids(game.top("solo:2025-05-01")) == ids(game.top("solo:today")) == []
            named = game.post(game.event("ava", 1, late, seasonId="2025-05-01"))
            assert problem_of(named) == (422, "season_closed")


def test_one_submit_feeds_every_schedule_in_their_order(game):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=[{"every": every} for every in ("week", "day", "all-time", "month")])
        answer = game.submit("ava", 5)
        expected = ["2025-W18", "2025-05-01", "all-time", "2025-05"]
        assert answer["seasonIds"] == expected
        assert [each["boardId"].split(":")[2] for each in answer["standings"]] == expected
        assert game.top()["seasonId"] == "2025-W18"


def test_result_just_ahead_of_the_clock_counts_in_the_scheduled_season(game):
    with clock_at("2025-05-01T23:58:00Z"):
        game.mode(schedules=DAILY)
        game.submit("ava", 1, "2025-05-02T00:01:00Z")
        tomorrow = game.top("solo:2025-05-02")
        assert (ids(tomorrow), tomorrow["seasonState"]) == (["ava"], "scheduled")


@pytest.mark.parametrize(
    "season", ["previous", "today", "last-week", "2025-13", "2020-01", "2025-05-01", "S7"]
)
def test_season_with_nothing_behind_it_is_not_found(game, season):
    with clock_at("2025-05-10T12:00:00Z"):
        game.mode(schedules=MONTHLY)
        assert problem_of(game.read(f"solo:{season}", "top")) == (404, "board_not_found")


@pytest.fixture
def manual(game):
    with clock_at("2025-05-10T12:00:00Z"):
        game.mode(schedules=MANUAL, lateWindowSeconds=30 * 86400)
        put_season(game, "S6", "2025-04-01", "2025-05-01")
        put_season(game, "S7", "2025-05-05", None)
        yield game


def put_season(game, season, start, end):
    dates = {"startsAt": f"{start}T00:00:00Z", "endsAt": end and f"{end}T00:00:00Z"}
    return game.call("PUT", f"modes/solo/seasons/{season}", dates)


def test_manual_seasons_take_what_they_contain(manual):
    manual.submit("ava", 1, "2025-04-30T23:59:59.999999Z")
    manual.submit("ben", 2, "2025-05-05T00:00:00Z")
    assert (scores(manual.top("solo:previous")), scores(manual.top())) == (
        [("ava", 1)],
        [("ben", 2)],
    )
    between = manual.post(manual.event("ava", 1, "2025-05-01T00:00:00Z"))
    assert problem_of(between) == (422, "no_season", "achievedAt")
    elsewhere = manual.post(manual.event("ava", 1, seasonId="S6"))
    assert problem_of(elsewhere) == (422, "season_mismatch", "seasonId")
    listed = manual.get("modes/solo/seasons")["seasons"]
    assert [(each["seasonId"], each["state"]) for each in listed] == [
        ("S7", "open"),
        ("S6", "closed"),
    ]


@pytest.mark.parametrize("name", ["current", "all-time", "2027-01", "2027-W03", "3w-2027-01-04"])
def test_manual_season_cannot_look_generated(manual, name):
    refused = put_season(manual, name, "2025-01-01", "2025-02-01")
    assert problem_of(refused) == (400, "invalid_request", "seasonId")


def test_manual_seasons_cannot_overlap(manual):
    assert problem_of(put_season(manual, "S5", "2025-03-01", "2025-04-02"))[1] == "state_conflict"
    assert problem_of(put_season(manual, "S8", "2030-01-01", None))[1] == "state_conflict"
    body_of(put_season(manual, "S5", "2025-03-01", "2025-04-01"), 201)


def test_season_with_scores_can_be_given_an_end_but_not_redrawn(manual):
    manual.submit("ava", 1)
    assert problem_of(put_season(manual, "S7", "2025-05-06", None))[1:] == (
        "state_conflict",
        "startsAt",
    )
    assert problem_of(put_season(manual, "S7", "2025-05-05", "2025-05-09"))[2] == "endsAt"
    assert body_of(put_season(manual, "S7", "2025-05-05", "2025-06-01"))["state"] == "open"
