import pytest

from tests.console.staff import mode_path, mode_row


@pytest.mark.parametrize(
    "checks",
    [
        {"minScore": 0, "maxScore": 2**63 - 1, "maxEventsPerMinute": 30},
        {"minScore": "-0.0000001", "maxScore": "1234567890123.456789"},
    ],
)
def test_checks_set_by_the_api_survive_the_form(manager, game, checks):
    schedules = [{"every": "all-time", "reviewTop": 2}, {"every": "week", "reviewTop": 10}]
    before = game.mode(checks=checks, verification="external", schedules=schedules)
    assert manager.submit(mode_path(game), title="Renamed").status_code == 302
    assert game.get("modes/solo") == before | {"title": "Renamed"}


def test_form_sets_and_clears_checks(manager, game):
    before = game.mode(schedules=[{"every": "month"}])
    typed = {"min_score": "0", "max_score": "99.5", "max_events_per_minute": "6"}
    typed["month-review_top"] = "3"
    assert manager.submit(mode_path(game), **typed, verification="external").status_code == 302
    assert game.get("modes/solo") == before | {
        "checks": {"minScore": 0, "maxScore": 99.5, "maxEventsPerMinute": 6},
        "verification": "external",
        "schedules": [{"every": "month", "reviewTop": 3}],
    }
    page = manager.read(f"boards/mode/{mode_row(game).id}/")
    assert all(text in page for text in ("below 0", "above 99.5", "6 in a minute", "top 3"))
    manager.submit(mode_path(game), **dict.fromkeys(typed, ""), verification="none")
    assert game.get("modes/solo") == before


def test_refusal_is_shown_on_its_field(manager, game):
    game.mode(schedules=[{"every": "month"}], checks={"minScore": 10})
    for field, typed in [
        ("min_score", "1,5"),
        ("max_score", "9"),
        ("max_events_per_minute", "100001"),
        ("month-review_top", "1001"),
    ]:
        assert list(manager.refusal(mode_path(game), **{field: typed})) == [field]
