"""No season is drawn over scores that it would lack."""

from datetime import UTC, datetime, timedelta

import pytest

from scoring.editing import earlier_scores
from tests.support.client import body_of, problem_of, scores
from tests.support.clock import clock_at
from tests.support.commands import flowrank
from tests.support.waiting import eventually

MONTH, WEEK, MANUAL = {"every": "month"}, {"every": "week"}, {"every": "manual"}
ALL_TIME = {"every": "all-time"}
CONFLICT = (409, "state_conflict")
NEXT_MONDAY = "2026-05-18T00:00:00+00:00"


def change(game, *schedules):
    return game.call("PUT", "modes/solo", {"schedules": schedules})


def put_season(game, start, end=None):
    """Its dates are in hours from now."""
    dates = {"startsAt": in_hours(start), "endsAt": end and in_hours(end)}
    return game.call("PUT", "modes/solo/seasons/cup", dates)


def season_ids(game):
    return [each["seasonId"] for each in game.get("modes/solo/seasons")["seasons"]]


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


@pytest.fixture
def wednesday(game):
    with clock_at("2026-05-13T12:00:00Z"):
        game.mode(policy="cumulative", schedules=[MONTH])
        game.submit("ava", 100)
        yield game


def test_all_time_cannot_be_added_once_there_are_scores(game):
    game.mode(schedules=[MONTH])
    body_of(change(game, MONTH, ALL_TIME))
    body_of(change(game, MONTH))
    game.submit("ava", 100)
    refused = change(game, MONTH, ALL_TIME)
    assert problem_of(refused) == (*CONFLICT, "schedules")
    assert "would lack the scores" in refused.json()["detail"]


def test_a_weekly_schedule_is_added_from_the_start_that_the_refusal_gives(wednesday):
    game = wednesday
    for too_early in (WEEK, WEEK | {"startsAt": "2026-05-11T00:00:00Z"}):
        refused = change(game, MONTH, too_early)
        assert problem_of(refused) == (*CONFLICT, "schedules[1].startsAt")
        assert NEXT_MONDAY in refused.json()["detail"]
    body_of(change(game, MONTH, WEEK | {"startsAt": "2026-05-13T13:00:00Z"}))
    assert game.submit("ava", 1)["seasonIds"] == ["2026-05"]
    for season in ("this-week", "last-week", "2026-W20"):
        assert NEXT_MONDAY in body_of(game.read(f"solo:{season}", "top"), 404)["detail"]
    assert problem_of(change(game, MONTH, WEEK))[:2] == CONFLICT

    with clock_at("2026-05-18T00:00:01Z"):
        game.submit("ava", 2)
        assert scores(game.top("solo:this-week")) == [("ava", 2)]
        body_of(change(game, MONTH, WEEK | {"startsAt": NEXT_MONDAY, "reviewTop": 3}))


def test_a_first_season_opens_on_time_with_no_score(game):
    with clock_at("2026-05-13T12:00:00Z"):
        game.mode(schedules=[ALL_TIME, WEEK | {"startsAt": NEXT_MONDAY}])
        with clock_at("2026-05-25T00:00:01Z"):
            eventually(lambda: season_ids(game) == ["2026-W22", "2026-W21", "all-time"])


def test_a_new_anchor_cannot_draw_a_season_over_last_weeks_scores(game):
    with clock_at("2026-05-09T12:00:00Z"):
        game.mode(schedules=[WEEK], lateWindowSeconds=0)
        game.submit("ava", 1)
        with clock_at("2026-05-12T12:00:00Z"):
            fortnight = WEEK | {"interval": 2, "anchor": "2026-05-04T00:00:00Z"}
            assert problem_of(change(game, fortnight)) == (*CONFLICT, "schedules[0].startsAt")


def test_a_manual_season_may_cover_only_time_without_scores(game):
    game.mode(schedules=[ALL_TIME, MANUAL])
    game.submit("ava", 1, in_hours(-5))
    assert problem_of(put_season(game, -6)) == (*CONFLICT, "startsAt")
    body_of(put_season(game, -8, -6), 201)
    assert problem_of(put_season(game, -8, 1)) == (*CONFLICT, "endsAt")
    body_of(put_season(game, 1, 2))
    body_of(put_season(game, -4, 2))
    game.submit("ava", 2)
    start = game.get("modes/solo/seasons/cup")["startsAt"]
    game.put("modes/solo/seasons/cup", {"startsAt": start, "endsAt": in_hours(3)})


def test_dates_are_refused_if_too_many_events_would_have_to_be_read(game, monkeypatch):
    monkeypatch.setattr(earlier_scores, "MAX_EVENTS_READ", 3)
    game.mode(schedules=[ALL_TIME, MANUAL])
    game.fill([game.event("ava", score) for score in range(3)])
    assert problem_of(put_season(game, -8, -6))[:2] == CONFLICT
    body_of(put_season(game, 1), 201)


def test_apply_gives_the_same_refusal_and_takes_the_same_start(wednesday, tmp_path):
    file = tmp_path / "games.toml"
    text = f'[games.{wednesday.id}.modes.solo]\npolicy = "cumulative"\n'
    text += 'schedules = [{ every = "month" }, { every = "week"%s }]'
    file.write_text(text % "")
    status, printed = flowrank("apply", str(file))
    assert status
    assert "schedules[1].startsAt: The seasons of the week schedule would lack" in printed
    file.write_text(text % f", startsAt = {NEXT_MONDAY}")
    assert flowrank("apply", str(file))[0] == 0
    assert "~ mode" not in flowrank("apply", str(file))[1]
