"""What a web process does with more than it can hold."""

import itertools
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

import pytest

from boards import catalog
from boards.access.keys import digest_of
from boards.rules import rulebook
from foundation.http import messages
from scoring import tasks
from scoring.accepting import backpressure, shared_commit, waiting
from scoring.applying.drain import drain_once
from tests.limits import junk
from tests.support.client import body_of, problem_of
from tests.support.waiting import eventually

OVERLOADED = (503, "overloaded")


@contextmanager
def stalled_body(game, size):
    headers = [f"Authorization: Bearer {game.keys['server']}".encode()]
    headers.append(b"Content-Length: %d" % size)
    with socket.create_connection(("127.0.0.1", urlsplit(game.url).port), 10) as line:
        line.sendall(junk.request(b"POST", b"/v1/scores", headers, b"{"))
        yield line


def padded_submit(game):
    return game.call("POST", "/v1/scores", content=json.dumps(game.event("ava", 1)).ljust(10**6))


def test_game_that_hoards_memory_with_slow_bodies_is_the_one_refused(game, new_game):
    other = new_game()
    game.mode(), other.mode()
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(stalled_body(game, messages.MAX_BODY_BYTES))
        eventually(lambda: messages.bodies.total == messages.bodies.limit)
        refused = padded_submit(game)
        assert (problem_of(refused), refused.headers["retry-after"]) == (OVERLOADED, "1")
        body_of(padded_submit(other), 202)
    eventually(lambda: messages.bodies.total == 0)
    body_of(padded_submit(game), 202)


@pytest.mark.parametrize("size", [10, 10**6])
def test_body_that_never_ends_is_given_up_on(game, monkeypatch, size):
    monkeypatch.setattr(messages, "BODY_SECONDS", 0.05)
    monkeypatch.setattr(messages, "DISCARD_SECONDS", 0.05)
    with stalled_body(game, size) as line:
        assert line.recv(4096).startswith(b"HTTP/1.1 408")
    assert messages.bodies.total == 0


def test_batch_full_of_small_values_is_still_answered_event_by_event(game):
    game.mode()
    events = [game.event("ava", n, metadata={"a": [0] * 600, "b": "😀\\ud"}) for n in range(100)]
    events[1]["playerName"] = "\ud800"
    events[2]["metadata"] = {"a": [0] * 60_000}
    results = game.batch(events)
    assert [each["error"]["code"] for each in results[1:3]] == ["invalid_request", "too_large"]
    assert [each["status"] for each in results].count("accepted") == 98
    assert body_of(game.post(events[0]), 202)["duplicate"]


def test_commas_in_text_are_not_values(game):
    friend_ids = [f'{n}\\"{"," * 100}\\' for n in range(1000)]
    assert game.befriend("ava", *friend_ids) == {"friendIds": sorted(friend_ids)}


def test_event_is_stored_without_waiting_when_too_many_wait(game, monkeypatch):
    game.mode()
    monkeypatch.setattr(waiting.waiters, "limit", 2)
    results = game.batch([game.event(each, 1) for each in "abc"], wait="true")
    assert [(each["status"], "standings" in each) for each in results] == [("accepted", False)] * 3
    game.submit("d", 1)
    assert game.top()["playerCount"] == 4
    assert waiting.waiters.total == 0


def test_made_up_keys_are_never_looked_up_one_by_one(game):
    game.get("modes")
    with (
        mock.patch.object(catalog.catalog, "get", wraps=catalog.catalog.get) as looked_up,
        ThreadPoolExecutor(8) as pool,
    ):
        answers = pool.map(lambda n: game.call("GET", "modes", by=f"frk_{n}"), range(40))
        assert set(map(problem_of, answers)) == {(401, "unauthenticated")}
    made_up = {digest_of(b"frk_%d" % n) for n in range(40)}
    assert not made_up & {each for call in looked_up.call_args_list for each in call.args}


def test_made_up_modes_in_a_batch_are_never_looked_up_one_by_one(game):
    game.mode()
    events = [game.event("ava", 1, modeId=mode) for mode in ["solo", *map(str, range(50))]]
    with mock.patch.object(rulebook, "load_rulebook", wraps=rulebook.load_rulebook) as loaded:
        first, *others = game.batch(events)
    assert first["status"] == "accepted"
    assert {each["error"]["code"] for each in others} == {"unknown_mode"}
    # The real mode is loaded again if a worker opens its first season at that moment.
    assert {call.args[1] for call in loaded.call_args_list if call.args[0] == game.id} == {"solo"}


@pytest.fixture
def look(monkeypatch, settings):
    """Has the backlogs measured now, and at no other time."""
    settings.MAX_BACKLOG_GROWTH = 100
    gauge = backpressure.Backpressure()
    monkeypatch.setattr("scoring.accepting.shared_commit.backpressure", gauge)
    monkeypatch.setattr(backpressure, "COUNTED_AFTER_SECONDS", 0.0)
    monkeypatch.setattr("scoring.applying.drain.BATCH_SIZE", 10)

    def look(game, overdue_seconds=0):
        eventually(lambda: gauge._looking is None)
        due = gauge._next_look = time.monotonic() - overdue_seconds
        game.batch([])
        eventually(lambda: gauge._next_look > due)
        return gauge

    return look


def pile_up(game, count):
    results = game.batch([game.event(f"p{n}", 1) for n in range(count)])
    assert {each["status"] for each in results} == {"accepted"}


def test_mode_that_outruns_the_workers_is_refused_until_they_catch_up(game, workers, look):
    game.mode(), game.mode("duo")
    with workers.paused(tasks.drain):
        outrun_the_workers(game, look)
        look(game)
        refused = game.post(game.event("ava", 1))
        assert (problem_of(refused), refused.headers["retry-after"]) == (OVERLOADED, "5")
        body_of(game.post(game.event("ava", 1, modeId="duo")), 202)
    game.settle()
    look(game)
    game.submit("ava", 1)
    assert game.top()["playerCount"] == 201


def outrun_the_workers(game, look):
    pile_up(game, 20)
    look(game)
    pile_up(game, 200)
    drain_once(lambda board: None)


def test_refusal_is_lifted_though_no_submit_comes_meanwhile(game, workers, look, monkeypatch):
    game.mode()
    with workers.paused(tasks.drain):
        outrun_the_workers(game, look)
        monkeypatch.setattr(backpressure, "LOOK_EVERY_SECONDS", 0.5)
        monkeypatch.setattr(backpressure, "MAX_TIME_SHARE", 1)
        assert look(game)._full_modes
    game.settle()
    eventually(lambda: not shared_commit.backpressure._full_modes)
    body_of(game.post(game.event("ava", 1)), 202)


def test_growth_is_not_judged_against_a_look_long_ago(game, workers, look):
    game.mode()
    with workers.paused(tasks.drain):
        outrun_the_workers(game, look)
        look(game, overdue_seconds=3600)
        pile_up(game, 5)


def test_backlog_from_an_outage_of_the_workers_refuses_nothing(game, workers, look):
    game.mode()
    with workers.paused(tasks.drain):
        for _ in range(3):
            pile_up(game, 150)
            look(game)
        drain_once(lambda board: None)
        look(game)
        pile_up(game, 5)


def test_game_with_many_busy_modes_takes_turns_with_a_game_of_one(
    game, new_game, workers, monkeypatch
):
    small, modes = new_game(), [f"m{n}" for n in range(6)]
    small.mode()
    for mode in modes:
        game.mode(mode)

    def applied(client):
        return [each["status"] for each in client.get("events")["events"]].count("applied")

    game.submit("ava", 1, modeId="m0")
    small.submit("ava", 1)
    monkeypatch.setattr("scoring.applying.drain.BATCH_SIZE", 1)
    # Each pass then ends after its first batch.
    ticks = itertools.count()
    clock = SimpleNamespace(monotonic=lambda: 10 ** next(ticks))
    with workers.paused(tasks.drain), mock.patch("scoring.applying.drain.time", clock):
        game.batch([game.event("ava", 2, modeId=mode) for mode in modes * 2])
        small.batch([small.event("ava", n) for n in range(6)])
        while applied(game) + applied(small) < 2 + 6:
            assert drain_once(lambda board: None)
        assert (applied(game), applied(small)) == (1 + 3, 1 + 3)
