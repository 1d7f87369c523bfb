"""Verifying and rebuilding from a board's page, and drift on the home page."""

import pytest
from django.utils.html import strip_tags
from playwright.sync_api import expect

from boards.models import AuditEntry, Drift
from scoring import tasks
from scoring.models import Upkeep
from tests.scoring.verifying.tampering import (
    boards,
    forge_entry,
    from_index,
    set_score,
    standings,
    stored_score,
)
from tests.support.client import scores
from tests.support.waiting import eventually


@pytest.fixture
def board(game):
    game.mode()
    game.fill([game.event(f"p{number}", number) for number in range(3)])
    from_index(game)
    yield boards(game).get()
    Drift.objects.filter(board__in=boards(game)).delete()


@pytest.mark.long
def test_manager_watches_a_rebuild_without_javascript(game, board, workers, open_console):
    page = open_console(java_script_enabled=False)
    page.goto(f"/admin/boards/board/{board}/")
    card = page.locator("#upkeep")
    with workers.paused(tasks.keep_up, tasks.patrol):
        set_score(standings(game, "p1"), 77)
        page.get_by_role("button", name="Rebuild from events").click()
        expect(card).to_contain_text("Waiting for a worker")
        Upkeep.objects.filter(board=board).update(step="Recounting", done=1500, total=6000)
        expect(card).to_contain_text("Recounting: 1,500 of 6,000")
    expect(card).to_contain_text("wrong score, time or player: 1", timeout=15_000)
    assert stored_score(standings(game, "p1")) == 1
    assert AuditEntry.objects.get(game__slug=game.id, action="board.recount").actor[:6] == "staff "


def test_drift_is_shown_to_the_staff_of_its_game_and_names_no_player(
    game, new_game, board, workers, sign_in
):
    manager, outsider = sign_in(games=[game.id]), sign_in(games=[new_game().id])
    page = f"boards/board/{board}/"
    with workers.paused():
        forge_entry(game, "p0")
        ask = manager.button(page, "Verify")
        ask()
        ask(job="rebuild")
        assert "changed after it was shown: the board&#x27;s last upkeep" in manager.read(page)
        ask(job="drop")
        assert "job must be one of" in manager.read(page)
    eventually(lambda: "drift found" in manager.read(page))
    assert "p0" not in str(Upkeep.objects.get(board=board).report)
    eventually(lambda: f"{board}\nrepaired" in strip_tags(manager.read("")))
    assert scores(from_index(game)) == [("p2", 2), ("p1", 1), ("p0", 0)]
    assert str(board) not in outsider.read("")
    moderators_view = sign_in(group="Moderators").read(page)
    assert "The index differs" in moderators_view
    assert "Rebuild the index" not in moderators_view
