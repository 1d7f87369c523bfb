import pytest
from playwright.sync_api import expect

from tests.boards.pages.test_in_a_browser import column, shows_sign
from tests.boards.test_without_an_index import crowd, index_lost


@pytest.mark.long
def test_page_says_that_ranks_are_approximate_until_the_index_is_back(game, visit, workers):
    crowd(game, public=True)
    page = visit(f"/boards/{game.id}:solo?rows=5&player=p200")
    shows_sign(page, "Live")
    with index_lost(game, workers, scores_go_on=True):
        expect(page.locator(".found")).to_contain_text("About rank")
        expect(page.get_by_text("other ranks are approximate")).to_be_visible()
        expect(column(page, "score", "#find")).to_have_text(["200"])
        shows_sign(page, "Delayed")
        game.post(game.event("new", 9_000))
        expect(column(page, "name").first).to_have_text("new")
        overlay = visit(f"/boards/{game.id}:solo?embed=1&player=p200")
        expect(overlay.locator(".estimated [data-cell=score]")).to_have_text(["200"])
    expect(page.locator(".found")).to_have_text("Rank 2,301 of 2,401")
    expect(column(page, "name", "#find")).to_have_count(7)
    expect(overlay.locator(".estimated")).to_have_count(0)
    shows_sign(page, "Live")
