import psutil
import pytest
from playwright.sync_api import expect

from tests.operations.local.up_process import Up
from tests.support.seasons import end_season, start_season

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;"
REVERSING = "\u2069\u202e\u05e9\u05dc\u05d5\u05dd 12"
PHONE = {"width": 360, "height": 740}
RECORD_SLIDES = """() => {
  window.slides = 0;
  const animate = Element.prototype.animate;
  Element.prototype.animate = function (frames, timing) {
    if (frames.transform) window.slides++;
    return animate.call(this, frames, timing);
  };
}"""


def column(page, name, within="#standings"):
    return page.locator(f'{within} tbody [data-cell="{name}"]')


def shows_sign(page, text):
    expect(page.locator("[data-sign]")).to_have_text(text, use_inner_text=True, timeout=30_000)


def ladder(game, count, **rules):
    """Player `pN` is at rank N."""
    game.mode(**{"public": True} | rules)
    game.fill([game.event(f"p{rank}", 1000 - rank) for rank in range(1, count + 1)])


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_submitted_score_moves_table_podium_and_neighbours(game, visit, motion):
    ladder(game, 9)
    page = visit(f"/boards/{game.id}:solo?rows=4&player=p9", reduced_motion=motion)
    shows_sign(page, "Live")
    expect(page.locator(".found")).to_have_text("Rank 9 of 9")
    page.evaluate(RECORD_SLIDES)
    column(page, "name").nth(2).focus()
    game.submit("p3", 2000)
    expect(column(page, "name")).to_have_text(["p3", "p1", "p2", "p4"])
    expect(column(page, "name").first).to_be_focused()
    game.submit("p9", 1500)
    game.submit("new", 1400)
    expect(column(page, "score")).to_have_text(["2,000", "1,500", "1,400", "999"])
    expect(page.locator(".podium .name")).to_have_text(["p3", "p9", "new"])
    expect(column(page, "name", "#find")).to_have_text(["p3", "p9", "new", "p1", "p2"])
    expect(page.locator(".found")).to_have_text("Rank 2 of 10")
    assert (page.evaluate("slides") > 0) == (motion == "no-preference")


def test_browser_draws_each_row_as_the_server_does_and_names_stay_text(game, visit):
    game.mode(public=True, title=HOSTILE, decimals=2, tiebreaks=[{"name": "kills"}])
    path = f"/boards/{game.id}:solo?theme=dark&rows=8"
    page = visit(path, viewport=PHONE)
    expect(page.get_by_text("No scores yet")).to_be_visible()
    shows_sign(page, "Live")
    game.player("shy", visibility="private")
    results = [
        ("a/b?c=#&é", HOSTILE, "92233720368547758.07"),
        ("rtl", REVERSING, "1234.5"),
        ("shy", "Shy", 0),
        ("😀", " ", "-0.05"),
        ("zero-width", "\u200b\u3164 \ufe0f", "-1"),
        ("\u2800", "\u200b", "-2"),
        ("wide", "W" * 64, "-1000"),
    ]
    game.fill(
        [
            game.event(player, score, playerName=name, country="DE", tiebreaks=[-1234])
            for player, name, score in results
        ]
    )
    names = [HOSTILE, REVERSING, "Hidden player", "😀", "zero-width", "Unnamed", "W" * 64]
    expect(column(page, "name")).to_have_text(names)
    scores = [
        "92,233,720,368,547,758.07",
        "1,234.50",
        "0.00",
        "-0.05",
        "-1.00",
        "-2.00",
        "-1,000.00",
    ]
    expect(column(page, "score")).to_have_text(scores)
    expect(page.get_by_text("No scores yet")).to_be_hidden()

    describe = """cells => cells.map(c => [c.textContent, c.title, c.href, c.dataset.hue])"""
    drawn = '[data-cell]:not([data-cell="move"], [data-cell="ago"])'
    served = visit(path, java_script_enabled=False)
    assert page.locator(drawn).evaluate_all(describe) == served.locator(drawn).evaluate_all(
        describe
    )
    for each in (page, served):
        expect(each.locator("h1")).to_have_text(HOSTILE)
        expect(each.locator("main img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    name, flag = (column(page, part).nth(1).bounding_box() for part in ("name", "flag"))
    assert name["x"] + name["width"] <= flag["x"]
    column(page, "name").first.click()
    expect(page.locator("#find tr[aria-current] .name")).to_have_text(HOSTILE)
    assert "?rows=8&theme=dark&player=" in page.url


@pytest.mark.long
def test_player_finds_themselves_by_name_at_the_top_of_a_phones_screen(game, visit):
    ladder(game, 30)
    game.fill([game.event(f"p{rank}", 1, playerName=f"Ava {rank}") for rank in (28, 29)])
    page = visit(f"/boards/{game.id}:solo?theme=dark", viewport=PHONE)
    box = page.get_by_role("searchbox")
    assert box.bounding_box()["y"] < 100
    box.fill("ava")
    box.press("Enter")
    page.locator(".matches").get_by_text("Ava 29").click()
    expect(page.locator(".found")).to_have_text("Rank 29 of 30")
    expect(page.locator(".found")).to_be_in_viewport()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.long
def test_scope_offers_a_country_that_has_only_just_scored(game, visit):
    game.mode(public=True, countryBoards=True)
    game.submit("ava", 1, country="DE")
    page = visit(f"/boards/{game.id}:solo")
    game.submit("ben", 2, country="KE")
    page.locator("summary", has_text="Scope").click()
    expect(page.get_by_role("link", name="Kenya")).to_be_visible()


@pytest.mark.long
def test_narrow_overlay_fits_its_tiebreaks_and_draws_as_many_rows_as_asked(game, visit):
    game.mode(public=True, tiebreaks=[{"name": name} for name in ("kills", "damage", "gold")])
    tiebreaks = [1_234, 12_345_678, 123_456_789]
    game.fill([game.event(f"p{n}", 10**7 - n, tiebreaks=tiebreaks) for n in range(1, 21)])
    path = f"/boards/{game.id}:solo?embed=1&player=p10&rows=10"
    for has_scripts in (False, True):
        page = visit(path, viewport={"width": 400, "height": 600}, java_script_enabled=has_scripts)
        expect(column(page, "name", "main")).to_have_text([f"p{n}" for n in range(5, 15)])
    game.submit("p20", 10**7 - 8, tiebreaks=[0, 0, 0])
    expect(column(page, "name", "main").first).to_have_text("p6")
    assert column(page, "name", "main").count() == 10
    assert page.locator(".scroller").evaluate("box => box.scrollWidth") == 400
    assert page.locator("main").bounding_box()["height"] <= 68 + 10 * 48


@pytest.mark.long
def test_paging_finding_and_picking_work_without_javascript(game, visit):
    ladder(game, 30, scopes=["eu"])
    page = visit(f"/boards/{game.id}:solo", java_script_enabled=False)
    expect(page.locator("[data-sign]")).to_contain_text("As of", use_inner_text=True)
    page.get_by_role("link", name="Next").click()
    expect(column(page, "rank")).to_have_text(["26", "27", "28", "29", "30"])
    expect(page.get_by_role("link", name="Next")).to_be_hidden()
    page.get_by_label("Player ID").fill("p12")
    page.get_by_role("button", name="Find").click()
    expect(column(page, "name", "#find")).to_have_text([f"p{rank}" for rank in range(9, 16)])
    page.get_by_role("link", name="Previous").click()
    expect(column(page, "rank")).to_have_count(25)
    page.locator("summary", has_text="Scope").click()
    page.get_by_role("link", name="eu", exact=True).click()
    expect(page.get_by_text("p12 is not on this board")).to_be_visible()


@pytest.mark.long
def test_later_page_moves_and_can_be_paused(game, visit):
    ladder(game, 4)
    page = visit(f"/boards/{game.id}:solo?rank=3&rows=2")
    shows_sign(page, "Live")
    page.get_by_role("button", name="Pause").click()
    shows_sign(page, "Paused")
    game.submit("first", 5000)
    game.settle()
    expect(column(page, "name")).to_have_text(["p3", "p4"])
    page.get_by_role("button", name="Pause").click()
    expect(column(page, "name")).to_have_text(["p2", "p3"])
    game.submit("second", 4000)
    expect(column(page, "name")).to_have_text(["p1", "p2"])
    expect(page.get_by_role("link", name="Next")).to_be_visible()


@pytest.mark.long
def test_page_says_when_it_is_stale(game, visit, workers, stranger):
    ladder(game, 1)
    page = visit(f"/boards/{game.id}:solo")
    shows_sign(page, "Live")
    with workers.paused():
        game.post(game.event("late", 5000))
        shows_sign(page, "Delayed")
        expect(page.get_by_text("The latest scores may be missing")).to_be_visible()
        assert 'data-sign="stale"' in stranger.get(f"/boards/{game.id}:solo").text
    shows_sign(page, "Live")
    expect(column(page, "name")).to_have_text(["late", "p1"])
    expect(page.get_by_text("The latest scores may be missing")).to_be_hidden()


@pytest.mark.long
def test_open_pages_follow_a_season_that_ends_and_a_mode_made_private(game, visit):
    start_season(game, public=True)
    game.mode("other", public=True)
    season, other = visit(f"/boards/{game.id}:solo:S7"), visit(f"/boards/{game.id}:other")
    for page in (season, other):
        shows_sign(page, "Live")
    game.mode("other", public=False)
    end_season(game)
    shows_sign(season, "Final results")
    expect(other.locator("h1")).to_have_text("No board here")


@pytest.mark.long
def test_embed_is_bare_transparent_and_live_inside_a_frame(game, visit):
    ladder(game, 9)
    page = visit("/healthz")
    embed = f"/boards/{game.id}:solo?embed=1"
    page.set_content(
        f'<iframe src="{embed}&rows=2&theme=dark&title=0"></iframe>'
        f'<iframe src="{embed}&rows=3&player=p5"></iframe>'
    )
    top, around = (page.locator("iframe").nth(index).content_frame for index in (0, 1))
    expect(top.locator("h1, nav, form, a[href]")).to_have_count(0)
    for layer in ("html", "body", "main"):
        expect(top.locator(layer)).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    expect(top.locator("html")).to_have_css("color-scheme", "normal")
    expect(top.locator("tbody tr").first).to_have_css("background-color", "rgb(20, 22, 40)")
    expect(column(around, "name", "main")).to_have_text(["p4", "p5", "p6"])
    game.submit("p5", 5000)
    expect(column(top, "name", "main")).to_have_text(["p5", "p1"])
    expect(column(around, "name", "main")).to_have_text(["p5", "p1"])


@pytest.mark.long
def test_console_shows_a_private_board_and_its_hidden_players_live(game, open_console):
    ladder(game, 27, public=False)
    game.player("shy", name=HOSTILE, visibility="private")
    page = open_console()
    page.goto(f"/admin/boards/board/{game.id}:solo/")
    shows_sign(page, "live")
    game.submit("shy", 5000)
    expect(column(page, "name", ".fr").first).to_have_text(HOSTILE)
    expect(page.locator("[data-player-count]")).to_have_text("28")
    game.submit("p2", 999, metadata={"seed": 2**64 + 1})
    expect(column(page, "metadata", ".fr").nth(2)).to_have_text(f'{{"seed":{2**64 + 1}}}')
    link = page.locator("tbody a").first
    assert link.get_attribute("href").endswith(f"?game={game.id}&mode=solo&q=shy")
    page.get_by_role("link", name="Next").click()
    expect(column(page, "name", ".fr")).to_have_text(["p25", "p26", "p27"])
    game.submit("last", 1)
    expect(column(page, "name", ".fr")).to_have_text(["p25", "p26", "p27", "last"])


@pytest.mark.long
def test_page_goes_offline_and_recovers_when_the_web_process_restarts(visit, tmp_path):
    up = Up(tmp_path / "data", "--no-demo")
    try:
        key = up.ready().add_game()
        up.request("PUT", "/v1/games/my-game/modes/solo", key, json={"public": True})
        before = up.ranks_a_new_score(key)
        page = visit("/boards/my-game:solo", url=f"http://127.0.0.1:{up.port}")
        shows_sign(page, "Live")
        page.evaluate("window.neverReloaded = true")
        psutil.Process(up.pid("web")).kill()
        shows_sign(page, "Offline")
        after = up.ranks_a_new_score(key)
        shows_sign(page, "Live")
        expect(column(page, "name")).to_have_text([before, after])
        assert page.evaluate("window.neverReloaded")
    finally:
        up.stop()
