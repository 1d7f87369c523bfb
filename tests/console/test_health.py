import re
import time
from unittest import mock

import pytest
from django.utils.html import strip_tags
from playwright.sync_api import expect
from redis import ConnectionError as RedisDown

from boards.ranking import freshness
from console import charts
from foundation.monitoring import layout, publishing
from foundation.stores import redis
from operations.monitoring import history, readings
from scoring.accepting.metrics import EVENTS
from scoring.indexing.freshness_metric import FRESHNESS
from tests.console.staff import new_user


def panel(page, slug):
    return re.search(f'id="health-{slug}".*?</(figure|section)>', page, re.S)[0]


def caption(page, slug):
    return " ".join(strip_tags(panel(page, slug).partition("</figcaption>")[0]).split()[1:])


@pytest.fixture
def own_history(workers):
    """A time long past, in which no other test has counted anything."""
    now = 1_000_000_003
    with workers.paused(), mock.patch.object(history, "time", mock.Mock(time=lambda: now)):
        yield now
    redis.client().delete(*(span.key(span.slot(now - 10)) for span in layout.SPANS))


def test_charts_show_rates_quantiles_and_the_backlog(manager, game, own_history):
    game.mode()
    game.batch([game.event("ava", n) for n in range(7)])
    figures = {
        EVENTS.field(["accepted"]): 12_500,
        EVENTS.field(["duplicate"]): 30,
        FRESHNESS.field((), "0.15"): 90,
        FRESHNESS.field((), "3.0"): 10,
    }
    span = layout.RECENT
    redis.client().hset(span.key(span.slot(own_history) - 1), mapping=figures)
    history.record_sample(own_history - 10)
    page = manager.read("")
    assert caption(page, "freshness") == "Freshness 2.9 s at p99 this period; p95 2.5 s, p50 128 ms"
    assert 'class="fr-bad"' in panel(page, "freshness")
    assert caption(page, "events") == "Events a second 1.2k now; 12,500 accepted in all"
    assert "repeated or refused: 3<" in panel(page, "events")
    assert caption(page, "backlog").startswith("Backlog 7 events; the oldest is")
    assert "events: 7<" in panel(page, "backlog")


def test_empty_history_claims_no_freshness(manager, own_history):
    page = manager.read("", span="24h")
    assert caption(page, "freshness").startswith("Freshness none yet")
    assert "over the last 24 hours" in page
    assert "over the last 15 minutes" in manager.read("", span="<junk>")


def test_limited_staff_see_their_own_hottest_boards_and_no_totals(sign_in, new_game):
    mine, other = new_game(), new_game()
    for game in (mine, other):
        game.mode()
        game.fill([game.event(f"p{n}", n) for n in range(5)])
    publishing.publish_now()
    limited = sign_in(games=[mine.id])
    for path in ("", "health/"):
        named = re.findall(r">(game-\d+):solo", panel(limited.read(path), "boards"))
        assert named == [mine.id]
        assert re.findall(r'id="health-(\w+)"', limited.read(path)) == ["boards"]
    with mock.patch.object(readings, "read_redis", side_effect=RedisDown):
        assert "once it is back.</p>" in limited.read("")


def test_home_says_when_redis_or_the_workers_are_gone(manager, workers):
    with mock.patch.object(readings, "read_redis", side_effect=RedisDown):
        assert "Redis is not answering" in manager.read("")
    with workers.paused():
        redis.client().delete(freshness.KEY)
        assert "No worker has reported" in manager.read("")


def test_line_breaks_where_nothing_is_known():
    drawn = charts.chart("abcd", {"n": [0, 5, None, 10]}, charts.amount, least_top=1)
    assert drawn.lines[0].path == "M12.5,100.0 37.5,50.0h0M87.5,0.0h0"
    assert [guide.label for guide in drawn.guides] == ["0", "5", "10"]
    assert drawn.hints == ["a\nn: 0", "b\nn: 5", "c", "d\nn: 10"]


def test_charts_refresh_and_say_when_they_no_longer_can(open_console, game):
    page = open_console(new_user(games=[game.id]), viewport={"width": 390, "height": 800})
    page.clock.install(time=time.time())
    page.reload()
    game.mode()
    game.fill([game.event("ava", 1)])
    publishing.publish_now()
    page.clock.run_for(5_000)
    expect(page.locator("#health-boards")).to_contain_text(f"{game.id}:solo")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.context.clear_cookies()
    page.clock.run_for(5_000)
    expect(page.get_by_text("no longer being updated")).to_be_visible()
