"""What stands before the console, the public pages and their files."""

import asyncio
import socket
from contextlib import ExitStack
from unittest import mock
from urllib.parse import urlsplit

import pytest

from foundation.http import messages, page_gate
from foundation.stores.fairness import FairSemaphore
from tests.limits import junk
from tests.support.client import ANONYMOUS, problem_of
from tests.support.waiting import eventually

BROWSER = {"by": ANONYMOUS, "headers": {"Accept": "text/html,*/*;q=0.8"}}


@pytest.fixture
def no_room_for_pages(service):
    from leaderboard_site import asgi

    with mock.patch.object(asgi.gate, "_page_slots", FairSemaphore(0, max_waiting=0)):
        yield


def test_files_are_served_while_pages_are_refused(game, no_room_for_pages):
    assert problem_of(game.call("GET", "/", by=ANONYMOUS)) == (503, "overloaded")
    assert game.call("GET", "/static/boards/site.css", by=ANONYMOUS).status_code == 200


def test_refused_browser_comes_back_by_itself_unless_it_sent_a_form(game, no_room_for_pages):
    page = game.call("GET", "/", **BROWSER)
    assert (page.status_code, page.headers["content-type"]) == (503, "text/html; charset=utf-8")
    assert "refresh" not in page.headers and "<script" in page.text
    assert 5 <= int(game.call("GET", "/admin/login/", **BROWSER).headers["refresh"]) <= 10
    form = game.call("POST", "/admin/login/", content="username=ava", **BROWSER)
    assert (form.status_code, "refresh" in form.headers) == (503, False)
    assert "Nothing was changed" in form.text


def test_browser_is_told_what_was_wrong_with_its_request(game):
    page = game.call("GET", "/?" + "&" * 5000, **BROWSER)
    assert (page.status_code, "refresh" in page.headers) == (400, False)
    assert "<p>query must have at most" in page.text


def test_bodies_sent_to_pages_take_no_room_from_the_api(game):
    room, declared = page_gate.PageRequest.quota, [b"Content-Length: %d" % messages.MAX_BODY_BYTES]
    with ExitStack() as lines:
        for _ in range(4):
            line = socket.create_connection(("127.0.0.1", urlsplit(game.url).port), 10)
            lines.enter_context(line).sendall(junk.request(b"POST", b"/", declared, b"a"))
        eventually(lambda: room.total == room.limit)
        assert messages.bodies.total == 0
        refused = game.call("POST", "/", content=b"a" * 10_000, by=ANONYMOUS)
        assert problem_of(refused) == (503, "overloaded")
    eventually(lambda: room.total == 0)


def test_refused_download_ends_though_a_form_asked_for_it():
    async def download(scope, receive, send):
        """As Django does, it listens for the client's leaving while it answers."""
        await receive()
        headers = [(b"content-disposition", b"attachment")]
        answering = asyncio.create_task(send({"status": 200, "headers": headers}))
        assert (await receive())["type"] == "http.disconnect"
        answering.cancel()

    async def receive():
        return unread.pop()

    async def send(message):
        statuses.append(message.get("status"))

    unread, statuses = [{"type": "http.disconnect"}, {"type": "http.request"}], []
    scope = {"method": "POST", "path": "/admin/export", "headers": [], "query_string": b""}
    with mock.patch.object(page_gate, "MAX_DOWNLOADS", 0):
        gate = page_gate.PageGate(download, lambda request: None)
    asyncio.run(asyncio.wait_for(gate(scope, receive, send), 5))
    assert statuses == [503, None]
