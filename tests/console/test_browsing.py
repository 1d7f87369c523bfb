import html
import re

import pytest

from boards.models import Player, Season
from boards.profiles import name_search
from foundation.stores import redis
from tests.console.staff import mode_row
from tests.support.stores import as_if_large, index_keys


def event_ids(page):
    return re.findall(r"&amp;id=([^\"]+)", page)


def next_page(page):
    return html.unescape(re.search(r'href="([^"]+)">Next<', page)[1])


def test_home_shows_the_first_steps_until_there_is_a_score(sign_in, game):
    manager = sign_in(games=[game.id])
    assert f"Add a mode to {game.id}" in manager.read("")
    game.mode()
    assert "/v1/scores?wait=true" in manager.read("")
    game.submit("p1", 1)
    home = manager.read("")
    assert "Three steps" not in home
    assert "Busiest boards" in home


def test_rebuilding_board_is_a_notice_and_not_an_empty_board(manager, game, workers):
    game.mode()
    game.submit("p1", 1)
    with workers.paused(), as_if_large():
        redis.client().delete(*index_keys(game))
        page = manager.read(f"boards/board/{game.id}:solo/")
    assert "is being rebuilt" in page
    assert "No score yet" not in page


def test_season_state_follows_the_clock_and_not_the_row(manager, game, workers):
    game.mode(schedules=[{"every": "manual"}])
    game.put("modes/solo/seasons/S1", {"startsAt": "2020-01-01T00:00:00Z"})
    with workers.paused():
        Season.objects.filter(mode=mode_row(game)).update(ends_at="2020-02-01T00:00:00Z")
        assert ">review<" in manager.read("boards/season/", game=game.id, mode="solo")


def test_events_page_filter_and_search_exactly(manager, game, workers):
    game.mode()
    game.mode("duo")
    game.fill([game.event(f"p{n % 30}", n) for n in range(60)])
    game.submit("p1", 1, modeId="duo", eventId="duo-1")

    def found(**filters):
        return sorted(event_ids(manager.read("scoring/event/", game=game.id, **filters)))

    first = manager.read("scoring/event/", game=game.id)
    second = manager.get(f"scoring/event/{next_page(first)}").text
    assert len(set(event_ids(first + second))) == 61
    assert found(mode="duo") == found(q="duo-1") == ["duo-1"]
    assert found(q="p1") == ["duo-1", "e2", "e32"]
    assert found(q="p1", mode="solo") == ["e2", "e32"]
    assert found(q="duo") == []
    with workers.paused():
        game.post(game.event("p1", 1, eventId="waiting"))
        assert ">accepted<" in manager.read("scoring/event/", game=game.id, q="waiting")


def test_audit_trail_pages_without_a_gap(manager, game):
    for number in range(55):
        game.mode(title=f"title-{number}")
    first = manager.read("boards/auditentry/", game=game.id)
    second = manager.get(f"boards/auditentry/{next_page(first)}").text
    new_titles = re.findall(r"<ins><bdi>&quot;title-(\d+)", first + second)
    assert new_titles == [str(n) for n in reversed(range(1, 55))]


@pytest.mark.long
def test_odd_addresses_are_answered_and_never_a_server_error(manager, game):
    game.mode()
    board = f"boards/board/{game.id}:solo/"
    for odd in ("\0", "9" * 40, "-1", "é"):
        for path in ("boards/auditentry/", "boards/season/", "scoring/event/"):
            for name in ("game", "mode", "page", "q"):
                manager.read(path, **{"game": game.id, name: odd})
        for name in ("player", "rank", "cursor"):
            manager.read(board, **{name: odd})
    for board_id in ("%00", f"{game.id}:%00", f"{game.id}:solo:S9", game.id):
        assert manager.get(f"boards/board/{board_id}/").status_code == 404


def test_name_is_found_in_any_letter_case_of_any_script(game):
    names = {"p1": "Émile", "p2": "Иван"}
    for player_id, name in names.items():
        game.player(player_id, name=name)
    players = Player.objects.filter(game__slug=game.id)
    for player_id, name in names.items():
        found = name_search.named(players, name.swapcase())
        assert [each.external_id for each in found] == [player_id]
