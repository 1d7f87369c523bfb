"""The hold that follows a restore, and late windows, as the console shows them."""

from boards import restores
from boards.models import Season
from tests.console.staff import Page, new_user
from tests.support.clock import clock_at
from tests.support.interruptions import ago, on_hold
from tests.support.moderating import decide
from tests.support.seasons import SEASON, end_season, start_season


def test_administrator_resumes_from_home(game, open_console):
    game.mode(schedules=[{"every": "manual"}])
    with on_hold(game, since=ago(hours=3)):
        game.put(SEASON, {"startsAt": ago(days=1).isoformat(), "endsAt": ago(hours=2).isoformat()})
        page = open_console(new_user(is_superuser=True))
        page.get_by_role("link", name="Resume…").click()
        assert "None has arrived during the hold" in page.inner_text("form.fr-narrow")
        page.get_by_label("has been put back").check()
        page.get_by_role("button", name="Resume").click()
        page.get_by_text(restores.RESUMED).wait_for()
        assert not restores.is_holding()
        assert page.locator("#hold").count() == 0


def test_others_see_the_hold_and_cannot_end_it(game, manager):
    with on_hold(game, since=ago(hours=3)):
        home = manager.read("")
        assert "On hold after a restore" in home and "Resume…" not in home
        assert manager.post_form("resume/", is_put_back="on").status_code == 403
        assert restores.is_holding()


def test_page_of_an_earlier_hold_ends_no_later_one(game, sign_in):
    administrator = sign_in(is_superuser=True)
    with on_hold(game, since=ago(hours=3)):
        shown = Page(administrator.read("resume/")).values
    with on_hold(game, since=ago(hours=1)):
        administrator.post_form("resume/", **shown, is_put_back="on")
        assert restores.is_holding()


def test_season_says_what_keeps_its_late_window_open(game, manager):
    game.mode(schedules=[{"every": "manual"}])
    with on_hold(game, since=ago(hours=3)):
        game.put(SEASON, {"startsAt": ago(days=1).isoformat(), "endsAt": ago(hours=2).isoformat()})
        season = Season.objects.get(mode__game__slug=game.id)
        assert "stays open during a restore" in manager.read(f"boards/season/{season.id}/")


def test_season_counts_the_events_that_missed_it(game, manager):
    with clock_at("2025-05-01T12:00:00Z"):
        game.mode(schedules=[{"every": "day"}, {"every": "all-time"}])
        with clock_at("2025-05-02T12:00:00Z"):
            for player in ("ava", "ben"):
                game.submit(player, 1, "2025-05-01T13:00:00Z")
    season = Season.objects.get(mode__game__slug=game.id, slug="2025-05-01")
    assert "came too late</dt><dd>2</dd>" in manager.read(f"boards/season/{season.id}/")
    assert "Too late for" in manager.read("scoring/event/detail/", game=game.id, id="e1")


def test_correction_of_a_final_season_says_that_it_waits_for_the_hold(game, manager):
    start_season(game)
    game.submit("ava", 1)
    end_season(game)
    path = f"boards/season/{Season.objects.get(mode__game__slug=game.id).id}/progress/"
    with on_hold(game, since=ago(hours=1)):
        decide(game, "invalidate", eventId="e1", correctFinal=True)
        page = manager.read(path)
    assert "waits for the hold to end" in page and "A worker is writing" not in page
