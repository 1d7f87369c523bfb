"""Error pages have the console's frame or the public one, and Home leads nobody to one."""

import re
from html import unescape
from unittest import mock

import pytest
from django.contrib import admin
from django.core.exceptions import BadRequest
from django.db import OperationalError

from boards.pages import home
from console import health
from tests.boards.pages.conftest import stranger  # noqa: F401
from tests.console.staff import grant
from tests.support.client import body_of
from tests.support.seasons import end_season, start_season

SIDEBAR, PUBLIC_FRAME = 'id="nav-sidebar"', "data-public-page"


def frame_of(response):
    frames = [name for name in (SIDEBAR, PUBLIC_FRAME) if name in response.text]
    return response.status_code, *frames


def test_staff_get_each_error_in_the_consoles_frame(sign_in, game):
    moderator = sign_in(group="Moderators")
    assert frame_of(moderator.get("boards/game/")) == (403, SIDEBAR)
    with mock.patch.object(health, "health", side_effect=BadRequest):
        assert frame_of(moderator.get("health/")) == (400, SIDEBAR)
    for path in ("boards/mode/0/", "nowhere/", "../nowhere"):
        missing = moderator.get(path)
        assert frame_of(missing) == (404, SIDEBAR)
        assert "may be mistyped" in missing.text
    game.mode()
    assert "has no season S9" in moderator.get(f"boards/board/{game.id}:solo:S9/").text
    expired = moderator.post("logout/")
    assert frame_of(expired) == (403, SIDEBAR)
    assert "The form has expired" in expired.text
    with mock.patch.object(health, "health", side_effect=OperationalError):
        assert frame_of(moderator.get("health/")) == (500, SIDEBAR)
        with mock.patch.object(admin.site, "each_context", side_effect=OperationalError):
            assert frame_of(moderator.get("health/")) == (500, PUBLIC_FRAME)


def test_strangers_get_each_error_in_the_public_frame(stranger):  # noqa: F811
    assert frame_of(stranger.get("/nowhere")) == (404, PUBLIC_FRAME)
    assert frame_of(stranger.get("/", headers={"Host": "not a host"})) == (400, PUBLIC_FRAME)
    assert frame_of(stranger.post("/admin/login/")) == (403, PUBLIC_FRAME)
    with mock.patch.object(home, "_public_modes", side_effect=ValueError):
        broken = stranger.get("/")
    assert frame_of(broken) == (500, PUBLIC_FRAME)
    assert "data-retry-seconds" in broken.text


@pytest.mark.long
def test_home_links_nobody_to_a_page_that_they_may_not_open(sign_in, game):
    start_season(game)
    game.mode("open")
    game.submit("ava", 5, at="2026-10-02T00:00:00Z")
    game.fill([game.event("ava", 5, modeId="open")])
    end_season(game, "review")
    report = {"playerId": "ava", "modeId": "open", "reason": "Too good"}
    body_of(game.call("POST", "reports", report), 201, 202)
    roles = [sign_in(group=group) for group in ("Moderators", "Season managers")]
    roles += [sign_in(group=group, games=[game.id]) for group in ("Moderators", "Season managers")]
    roles += [sign_in(is_superuser=True, games=games) for games in ([game.id], [])]
    for permission in ("view_mode", "view_board", "view_season", "view_case", "add_game"):
        roles.append(sign_in(group=None, games=[game.id]))
        grant(roles[-1].user, permission)

    for number, role in enumerate(roles):
        links = set(re.findall(r'<a [^>]*href="(/admin/[^"]*)"', role.read("")))
        answers = {link: role.get(role.base_url.join(unescape(link))) for link in links}
        assert [link for link, answer in answers.items() if answer.is_error] == [], number
