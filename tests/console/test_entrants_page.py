import pytest

from tests.console.staff import mode_row, rows_of
from tests.moderation.calls import erase_fully
from tests.support.client import problem_of
from tests.support.seasons import SEASON, end_season, start_season


@pytest.fixture
def season(game):
    start_season(game)
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z", "maxAttempts": 3, "requiresEntry": True})
    return f"boards/season/{mode_row(game).seasons.get().id}"


def test_manager_enters_and_withdraws_a_player_on_the_record(manager, game, season):
    manager.button(f"{season}/entrants/?player=ava+", "Enter")()
    game.submit("ava", 1)
    assert rows_of(manager.read(f"{season}/entrants/")) == ["ava entered 1 of 3 Withdraw"]
    manager.button(f"{season}/entrants/", "Withdraw")()
    assert problem_of(game.post(game.event("ava", 2)))[:2] == (422, "not_entered")
    trail = game.get("audit", playerId="ava")["entries"]
    assert [entry["action"] for entry in trail] == ["entrant.withdraw", "entrant.enter"]


def test_old_page_does_not_bring_an_erased_player_back(manager, game, season):
    manager.button(f"{season}/entrants/?player=ava", "Enter")()
    manager.button(f"{season}/entrants/", "Withdraw")()
    enter = manager.button(f"{season}/entrants/", "Enter")
    erase_fully(game, "ava")
    enter()
    assert "Nothing was done" in manager.read(f"{season}/entrants/")
    assert game.call("GET", "players/ava").status_code == 404


def test_refused_entry_says_why(manager, game, season):
    manager.post_form(f"{season}/enter/", player="a\0", step="enter")
    assert "control character" in manager.read(f"{season}/entrants/", player="\0")
    enter = manager.button(f"{season}/entrants/?player=ava", "Enter")
    end_season(game, "review")
    enter()
    page = manager.read(f"{season}/entrants/", player="ava")
    assert "too late to enter" in page
    assert 'value="enter"' not in page
