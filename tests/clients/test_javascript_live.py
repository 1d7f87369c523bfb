"""The two transports: SSE in Node, and a WebSocket in a browser."""

import json
import random

import pytest

from boards import audit
from boards.access.keys import revoke_key
from boards.models import Game
from tests.clients import runtimes
from tests.clients.proxy import answer, pass_on, problem, withhold_answer
from tests.console.conftest import chromium  # noqa: F401
from tests.support.client import ids
from tests.support.service import extra_key
from tests.support.waiting import eventually

only_sse = pytest.mark.parametrize("runtime", ["sse"], indirect=True)
only_websocket = pytest.mark.parametrize("runtime", ["websocket"], indirect=True)


class Watcher:
    def __init__(self, runtime, game, proxy):
        self.transport, self.js = runtime
        self.game, self.proxy = game, proxy

    def start(self, token="null", board="solo", meddle="undefined", **options):
        options = json.dumps({"transport": self.transport} | options)
        client = f"new FlowRank({{ url: '{self.proxy.url}', token: {token} }})"
        self.js(f"watch({client}, '{self.game.id}:{board}', {options}, {meddle})")

    def seen(self, what):
        return self.js(f"seen.{what}")

    def shows(self, *player_ids):
        eventually(lambda: (top := self.seen("views.top")) and ids(top) == list(player_ids))

    def reaches(self, *states):
        eventually(lambda: self.seen("states")[-len(states) :] == list(states))

    @property
    def connections(self):
        return [request for request in self.proxy.requests if request.method == "GET"]


@pytest.fixture(scope="module")
def page(chromium, service):  # noqa: F811
    with runtimes.page_of(chromium, service.url) as evaluate:
        yield evaluate


@pytest.fixture(params=["sse", "websocket"])
def runtime(request):
    return request.param, request.getfixturevalue("node" if request.param == "sse" else "page")


@pytest.fixture
def watcher(runtime, game, proxy):
    game.mode(public=True)
    game.submit("ann", 50)
    watcher = Watcher(runtime, game, proxy)
    yield watcher
    watcher.js("unwatch()")


def test_patched_views_equal_fresh_reads_through_dropped_connections(watcher, game, proxy):
    chance, players = random.Random(5), ["ann", "zoë", *(f"p{n}" for n in range(10))]
    game.mode("solo-latest", policy="latest")
    game.befriend("ann", *players[1:6])
    token, board = game.token("ann"), "solo-latest"
    watcher.start(f"'{token}'", board, top=5, player="ann", radius=2, friends=True)

    def views_are_fresh():
        fresh = {
            "top": game.top(board, by=token, limit=5),
            "around": game.around("ann", board, by=token, radius=2),
            "friends": game.friends(board, by=token),
        }
        for view, body in fresh.items():
            held = watcher.seen(f"views.{view}") or {}
            assert held.keys() == body.keys()
            assert (held["entries"], held.get("me")) == (body["entries"], body.get("me"))
        return True

    eventually(views_are_fresh)
    for moving in (players, *(chance.sample(players, 2) for _ in range(4))):
        events = [game.event(each, chance.randrange(99), modeId=board) for each in moving]
        game.batch(events, wait="true")
        if chance.random() < 0.5:
            proxy.cut()
        eventually(views_are_fresh)

    assert b'"patch"' in proxy.passed
    eventually(lambda: len(watcher.connections) > 1)
    assert all("since" in request.query for request in watcher.connections[1:])


def test_outage_is_resumed_with_ever_longer_random_waits(watcher, game, proxy):
    watcher.start()
    watcher.shows("ann")

    with proxy.down():
        game.submit("bo", 60)
        eventually(lambda: len(watcher.seen("waits")) >= 25)
    watcher.shows("bo", "ann")

    assert watcher.seen("states") == ["connecting", "live", "offline", "live"]
    assert watcher.connections[-1].query["since"]
    waits = watcher.seen("waits")
    assert waits[0] <= 1000 and waits[1] <= 2000 and 2000 < max(waits) <= 5000
    assert len(set(waits)) == len(waits)


def test_missed_patch_is_noticed_and_snapshots_replace_it(watcher, game, proxy):
    watcher.start()
    watcher.shows("ann")
    proxy.swallow = b'"patch"'
    game.submit("bo", 60)
    eventually(lambda: proxy.swallow is None)

    game.submit("cy", 40)

    watcher.shows("bo", "ann", "cy")
    assert ["since" in request.query for request in watcher.connections] == [False, False]


def test_silent_link_is_replaced(watcher, proxy):
    watcher.start()
    watcher.shows("ann")

    watcher.js("endSilence()")

    watcher.reaches("live", "offline", "live")
    assert watcher.seen("silenceMs") == 40_000
    eventually(lambda: len(proxy.links) == 1)


@only_sse
def test_callback_may_throw_and_change_what_it_is_given(watcher, game):
    watcher.start(meddle="(body) => { body.entries.length = 0; throw new Error('on purpose') }")
    watcher.shows("ann")

    game.submit("bo", 60)

    watcher.shows("bo", "ann")
    assert watcher.seen("states") == ["connecting", "live"]


def test_token_that_ends_mid_stream_is_renewed(watcher, game):
    game.mode(public=False)
    minter = extra_key(game)
    watcher.js(f"globalThis.tokens = ['{game.token('ann', by=minter)}', '{game.token('ann')}']")
    watcher.start("async () => tokens.shift()")
    watcher.shows("ann")

    revoke_key(audit.COMMAND_LINE, Game.objects.get(slug=game.id), minter)

    watcher.reaches("live", "connecting", "live")
    game.submit("bo", 60)
    watcher.shows("bo", "ann")
    assert (watcher.js("tokens"), watcher.seen("errors")) == ([], [])


def test_refusal_that_waiting_cannot_cure_closes_with_an_error(watcher, game):
    game.mode("secret")
    for options, error, attempts in [
        ({"board": "none", "token": f"'{game.token('ann')}'"}, [404, "board_not_found"], 1),
        ({"board": "secret"}, [401, "unauthenticated"], 1),
        ({"token": "() => 'eyJ.not.signed'"}, [401, "unauthenticated"], 2),
        ({"top": 1001}, [400, "invalid_request"], 1),
    ]:
        watcher.proxy.requests.clear()

        watcher.start(**options)

        watcher.reaches("connecting", "closed")
        assert (watcher.seen("errors"), len(watcher.connections)) == ([error], attempts)


def test_closing_ends_the_connection_for_good(watcher, proxy):
    watcher.start()
    watcher.shows("ann")

    watcher.js("unwatch()")

    eventually(lambda: not proxy.links)
    assert (watcher.seen("states"), watcher.seen("waits")) == (["connecting", "live", "closed"], [])


@only_sse
def test_retry_after_is_honoured_and_a_board_that_went_missing_is_asked_for_slowly(watcher, proxy):
    watcher.start()
    watcher.shows("ann")
    proxy.faults += [
        answer(429, problem(429, "rate_limited"), retry_after=20),
        answer(404, problem(404, "board_not_found")),
    ]

    proxy.cut()

    watcher.reaches("offline", "live")
    _, after_429, after_404 = watcher.seen("waits")
    assert 20_000 <= after_429 <= 25_000 and 10_000 <= after_404 <= 15_000


@only_sse
def test_status_is_reported_when_sent_and_when_a_view_changes_it(watcher, game, proxy):
    top = game.top() | {"type": "snapshot", "view": "top", "resume": "r", "stale": False}
    messages = [
        top,
        top,
        {"type": "from-a-newer-server"},
        top | {"stale": True},
        top | {"seasonState": "closed"},
        top | {"seasonState": "closed", "type": "status"},
        problem(403, "forbidden") | {"type": "error"},
    ]
    stream = "".join(f": note\r\ndata: {json.dumps(each)}\r\n\r\n" for each in messages)
    proxy.faults.append(answer(200, stream.encode()))

    watcher.start()

    watcher.reaches("closed")
    reported = [(status["stale"], status["seasonState"]) for status in watcher.seen("statuses")]
    assert reported == [(False, "open"), (True, "open"), (False, "closed"), (False, "closed")]


@only_websocket
def test_browser_prefers_a_websocket_but_keeps_a_key_out_of_the_url(watcher, game):
    key = game.keys["server"]
    for token in (game.token("ann"), key):
        watcher.start(f"'{token}'", transport=None)
        watcher.shows("ann")
    watcher.start(f"'{key}'", transport="websocket")
    watcher.reaches("closed")

    with_token, with_key = watcher.connections
    assert with_token.headers["upgrade"] == "websocket"
    assert with_key.headers["authorization"] == f"Bearer {key}"
    assert key not in with_key.target


@only_websocket
def test_url_defaults_to_the_pages_origin(watcher, game):
    assert ids(watcher.js(f"new FlowRank().top('{game.id}:solo')")) == ["ann"]


@only_sse
def test_own_group_is_read_and_followed_from_before_the_first_score(watcher, game):
    league = {"tiers": ["only"], "groupSize": 2}
    game.mode("cup", schedules=[{"every": "manual", "league": league}])
    game.put("modes/cup/seasons/S1", {"startsAt": "2020-01-01T00:00:00Z"})
    player, key = "a:b/c é", json.dumps(game.keys["server"])
    watcher.start(json.dumps(game.token(player)), "cup:current:league")
    watcher.shows()
    game.batch([game.event(each, 1, modeId="cup") for each in ("ann", "bob", player)])
    watcher.shows(player)
    client = f"new FlowRank({{ url: '{watcher.proxy.url}', token: {key} }})"
    read = watcher.js(f"{client}.top('{game.id}:cup:current:league:{player}')")
    assert read["boardId"] == watcher.seen("statuses")[-1]["boardId"]
    assert read["boardId"].endswith(":league-only-2")


@only_websocket
@pytest.mark.parametrize("fault", [answer(400), withhold_answer], ids=["refused", "hanging"])
def test_browser_falls_back_to_sse_and_outlasts_a_proxys_404(watcher, game, proxy, fault):
    proxy.faults += [answer(404), answer(404)]
    proxy.rule = lambda link: (fault if "upgrade" in link.asked.headers else pass_on)(link)
    watcher.js("AbortSignal.realTimeout ??= AbortSignal.timeout; null")
    watcher.js("AbortSignal.timeout = () => AbortSignal.realTimeout(500); null")

    watcher.start(f"'{game.token('ann')}'", transport=None)

    watcher.shows("ann")
    watcher.js("AbortSignal.timeout = AbortSignal.realTimeout; null")
    game.submit("bo", 60)
    watcher.shows("bo", "ann")
    assert watcher.seen("states") == ["connecting", "offline", "live"]
    assert "token" not in watcher.connections[-1].query


@only_sse
@pytest.mark.parametrize("body", ["<h1>502 Bad Gateway</h1>", '{"error":"bad_gateway"}'])
def test_error_page_given_as_a_token_does_not_end_the_feed(watcher, game, body):
    watcher.js(f"globalThis.tokens = {json.dumps([body] * 3 + [game.token('ann')])}")

    watcher.start("async () => tokens.shift()")

    watcher.shows("ann")
