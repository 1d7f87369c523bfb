"""The pages as the server sends them."""

import json
import re
from html import unescape

import pytest

from boards.pages import home
from boards.reads import dispatch
from foundation.http.problems import Problem
from tests.boards.pages.markup import choices
from tests.support.client import body_of
from tests.support.clock import clock_at
from tests.support.seasons import end_season, start_season
from tests.support.waiting import eventually


def cells(html, name):
    """Of the first table."""
    body = html.partition("<tbody")[2].partition("</tbody>")[0]
    return [unescape(text) for text in re.findall(f'data-cell="{name}"[^>]*>([^<]*)', body)]


def sign(html):
    return re.search(r'data-sign="(\w+)"', html)[1]


def test_private_and_missing_modes_look_the_same(game, stranger, sign_in):
    game.mode(title="Secret")
    game.submit("ava", 1)
    paths = [f"{game.id}:solo", f"{game.id}:solo:nope", f"{game.id}:none", "no:game", "x", "a/%00"]
    for query in ("", "?embed=1", "?player=ava"):
        answers = [stranger.get(f"/boards/{path}{query}") for path in paths]
        answers.append(sign_in().get(stranger.base_url.join(f"/boards/{paths[0]}{query}")))
        assert {answer.status_code for answer in answers} == {404}
        assert {answer.text for answer in answers} == {answers[0].text}
        assert "No board here" in answers[0].text
    assert "Secret" not in stranger.get(f"/?game={game.id}").text


def test_hidden_player_keeps_a_rank_and_cannot_be_found(game, stranger):
    game.mode(public=True)
    game.player("shy-id", name="Shy Name", country="IS", visibility="private")
    game.submit("shy-id", 2)
    game.submit("ava", 1)
    for path in (f"/boards/{game.id}:solo?player=ava", f"/?game={game.id}"):
        html = stranger.get(path).text
        assert cells(html, "name") == ["Hidden player", "ava"]
        assert not re.search('shy-id|Shy Name|"IS"', html)
    hidden, absent = (
        re.sub(r'data-now="[^"]+"|minute>[^<]+', "", stranger.get(path).text).replace(player, "")
        for player in ("shy-id", "nobody")
        for path in [f"/boards/{game.id}:solo?player={player}"]
    )
    assert hidden == absent


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("rank=0", "rank cannot be used"),
        ("rank=ten", "whole number"),
        ("rows=101", "less than or equal to 100"),
        ("theme=<b>", "&lt;b&gt; is not one of"),
        ("title=maybe&embed=1", "title cannot be used"),
        ("embed=1&player=a%00", "must not hold a control character"),
    ],
)
def test_bad_option_is_named(game, stranger, query, cause):
    game.mode(public=True)
    answer = stranger.get(f"/boards/{game.id}:solo?{query}")
    assert answer.status_code == 400
    assert cause in answer.text


def test_only_the_embed_may_be_framed_and_no_page_sets_a_cookie(game, stranger):
    game.mode(public=True)
    for path in ("/", f"/boards/{game.id}:solo", "/boards/no:board"):
        whole = stranger.get(path)
        assert whole.headers["x-frame-options"] == "DENY"
        assert "frame-ancestors 'none'" in whole.headers["content-security-policy"]
        assert "default-src 'none'" in whole.headers["content-security-policy"]
        assert "set-cookie" not in whole.headers
    bare = stranger.get(f"/boards/{game.id}:solo?embed=1")
    assert "x-frame-options" not in bare.headers
    assert "frame-ancestors" not in bare.headers["content-security-policy"]
    assert stranger.get("/?embed=1").headers["x-frame-options"] == "DENY"


def test_page_leads_to_the_teams_of_a_mode_that_has_no_other_scope(game, stranger):
    game.mode(public=True, teams={})
    offered = choices(stranger.get(f"/boards/{game.id}:solo").text)
    assert offered[f"{game.id}:solo:current:teams"] == "Teams"


def test_page_is_shown_whatever_numbers_metadata_holds(game, stranger):
    game.mode(public=True)
    metadata = f'{{"far":1e999999999999,"near":-1e-999999999999,"long":{"9" * 1900}}}'
    event = json.dumps(game.event("ava", 1, metadata="?")).replace('"?"', metadata)
    body_of(game.call("POST", "/v1/scores", content=event), 202)
    eventually(lambda: "ava" in game.read("solo", "top").text)
    assert cells(stranger.get(f"/boards/{game.id}:solo").text, "name") == ["ava"]


def test_pickers_and_countdown_follow_the_modes_calendar(game, stranger):
    with clock_at("2031-03-12T03:00:00Z"):
        schedules = [{"every": every} for every in ("month", "week", "day", "all-time")]
        rules = {"timeZone": "Asia/Tokyo", "scopes": ["eu"], "countryBoards": True}
        game.mode(public=True, schedules=schedules, **rules)
        game.submit("ava", 1, country="DE")
        html = stranger.get(f"/boards/{game.id}:solo:this-week:eu").text
        offered = choices(html)
        assert {key.removeprefix(f"{game.id}:solo:"): name for key, name in offered.items()} == {
            "this-month:eu": "March 2031",
            "this-week:eu": "eu",
            "today:eu": "12 March 2031",
            "all-time:eu": "All time",
            "this-week": "Global",
            "this-week:country-DE": "Germany",
        }
        assert "Week 11, 2031" in html
        assert "17 Mar 2031, 00:00 JST" in html
        assert "<b>04</b> days</span> <span><b>11</b> hours" in html
        assert {stranger.get(f"/boards/{each}").status_code for each in offered} == {200}


def test_ended_season_stays_readable_and_is_offered_between_seasons(game, stranger):
    start_season(game, public=True)
    game.submit("ava", 5, at="2026-10-02T00:00:00Z")
    for state, words in [
        ("review", "may yet change"),
        ("finalized", "these results are final"),
        ("archived", "these results are final"),
    ]:
        end_season(game, state)
        eventually(lambda words=words: words in stranger.get(f"/boards/{game.id}:solo:S7").text)
        html = stranger.get(f"/boards/{game.id}:solo:S7?player=ava").text
        assert (cells(html, "name"), sign(html) == "final") == (["ava"], state != "review")
    between = stranger.get(f"/boards/{game.id}:solo")
    assert (between.status_code, choices(between.text)) == (404, {f"{game.id}:solo:S7": "S7"})
    assert "No season is running" in between.text
    assert "No season is running" in stranger.get(f"/?game={game.id}").text
    assert "refresh" not in stranger.get(f"/boards/{game.id}:solo?embed=1").headers


def test_board_that_cannot_be_read_is_never_shown_empty(game, stranger, monkeypatch):
    async def rebuilding(*_):
        raise Problem("board_rebuilding", "Its index is being rebuilt.")

    game.mode(public=True)
    monkeypatch.setattr(dispatch, "read", rebuilding)
    answer = stranger.get(f"/boards/{game.id}:solo")
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
    assert "Back in a moment" in stranger.get(f"/?game={game.id}").text


def test_root_lists_every_public_mode_once_a_few_at_a_time(game, stranger, monkeypatch):
    monkeypatch.setattr(home, "BOARDS_A_PAGE", 2)
    for mode in "abcde":
        game.mode(mode, public=mode != "c")
    pages, link = [], f"?game={game.id}"
    while link:
        html = stranger.get(f"/{unescape(link)}").text
        pages.append(re.findall(f'data-board="{game.id}:(.)"', html))
        link = "".join(re.findall('rel="next" href="([^"]+)"', html))
    assert pages == [["a", "b"], ["d", "e"]]
    front = stranger.get("/").text
    assert all(f'href="{path}' in front for path in ("/admin/", "/v1/docs", "/boards/"))


def test_console_pass_opens_no_read(game, sign_in):
    game.mode()
    token = body_of(sign_in(group="Moderators").get(f"boards/board/{game.id}:solo/pass/"))["token"]
    assert game.read("solo", "top", by=token).status_code == 401
