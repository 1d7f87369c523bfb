"""Open pages come back by themselves, and never by a navigation, which could fail for good."""

from contextlib import contextmanager
from unittest import mock

import pytest
from playwright.sync_api import expect

from boards import restores
from foundation.http.problems import Problem
from foundation.stores.fairness import FairSemaphore
from tests.boards.pages.test_in_a_browser import column, ladder, shows_sign
from tests.clients.proxy import answer, pass_on
from tests.support.seasons import end_season, start_season
from tests.support.waiting import eventually

# The pages' waits between attempts pass ten times as fast. Their deadlines stay as they are.
HURRY = """{
  const [timeout, interval] = [setTimeout, setInterval];
  window.setTimeout = (work, ms) => timeout(work, ms <= 15000 ? ms / 10 : ms);
  window.setInterval = (work, ms) => interval(work, ms / 10);
}"""


@pytest.fixture
def leave_open(visit, proxy):
    navigations = []

    def leave_open(path):
        page = visit(path, url=proxy.url, script=HURRY)
        page.on("request", lambda asked: asked.is_navigation_request() and navigations.append(path))
        return page

    yield leave_open
    assert navigations == []


def is_asked_for_again(proxy, path):
    proxy.requests.clear()
    eventually(lambda: sum(request.target == path for request in proxy.requests) >= 2)


@pytest.mark.long
def test_page_card_and_overlay_move_on_through_a_gap_between_seasons(game, leave_open, proxy):
    start_season(game, public=True)
    paths = [f"/boards/{game.id}:solo", f"/boards/{game.id}:solo?embed=1", f"/?game={game.id}"]
    pages = [leave_open(path) for path in paths]
    for page in pages:
        shows_sign(page, "Live")

    end_season(game, "closed")
    for page in pages:
        expect(page.locator("main")).to_contain_text("No season is running")
    with proxy.down():
        is_asked_for_again(proxy, paths[1])
    game.put("modes/solo/seasons/S8", {"startsAt": game.get("modes/solo/seasons/S7")["endsAt"]})

    for page in pages:
        shows_sign(page, "Live")
    game.submit("ava", 1)
    for page in pages:
        expect(column(page, "name", "main")).to_have_text(["ava"])


@contextmanager
def restoring():
    refusal = Problem("restoring", "The service is being restored.")
    with mock.patch.object(restores, "refuse_reader_during_hold", side_effect=refusal):
        yield


def overloaded():
    from leaderboard_site import asgi

    return mock.patch.object(asgi.gate, "_page_slots", FairSemaphore(0, max_waiting=0))


@pytest.mark.parametrize("refusing", [restoring, overloaded])
@pytest.mark.long
def test_overlay_opened_on_a_503_outlasts_a_restart(game, leave_open, proxy, refusing):
    ladder(game, 1)
    path = f"/boards/{game.id}:solo?embed=1"
    with refusing():
        page = leave_open(path)
        expect(page.locator("h1")).to_have_text("Back in a moment")
        with proxy.down():
            is_asked_for_again(proxy, path)
            proxy.rule = answer(404)
            is_asked_for_again(proxy, path)

    shows_sign(page, "Live")
    game.submit("new", 5000)
    expect(column(page, "name", "main")).to_have_text(["new", "p1"])


def test_sign_is_not_live_until_the_feed_has_answered_again(game, leave_open, proxy):
    ladder(game, 1)
    page = leave_open(f"/boards/{game.id}:solo")
    shows_sign(page, "Live")
    proxy.rule = lambda link: link.connection.recv(1)

    page.evaluate("document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))")

    expect(page.locator("[data-sign]")).to_contain_text("As of", use_inner_text=True)
    with proxy.down():
        shows_sign(page, "Offline")
    shows_sign(page, "Live")


@pytest.mark.long
def test_without_websockets_a_page_stays_live_and_nine_cards_still_move(game, leave_open, proxy):
    for number in range(8):
        game.mode(f"mode{number}", public=True)
    ladder(game, 1)
    proxy.rule = lambda link: (answer(400) if "upgrade" in link.asked.headers else pass_on)(link)
    page, cards = leave_open(f"/boards/{game.id}:solo"), leave_open(f"/?game={game.id}")
    shows_sign(page, "Live")

    game.submit("new", 5000)

    expect(column(page, "name")).to_have_text(["new", "p1"])
    expect(column(cards, "name", "main")).to_have_text(["new", "p1"])
    expect(cards.locator("[data-sign]").last).to_contain_text("As of", use_inner_text=True)
