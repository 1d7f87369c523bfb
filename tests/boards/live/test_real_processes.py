"""The feed under `flowrank up`, with several web processes that can be killed."""

import os
import random
import signal
import socket
import threading
from contextlib import closing, suppress

import httpx
import psutil
import pytest
import redis

from tests.operations.local.up_process import Up, alive
from tests.support.client import ANONYMOUS, GameClient, scores
from tests.support.live import TRANSPORTS, Feed
from tests.support.moderating import decide, undo
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

PLAYERS = [f"p{number}" for number in range(12)]
VIEWS = {"top": 5, "player": "p1", "radius": 2, "friends": "true", "patches": "true"}


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    running = Up(tmp_path_factory.mktemp("live") / "data", "--no-demo", LOG_LEVEL="DEBUG")
    try:
        yield running.ready()
    finally:
        running.stop()


@pytest.fixture(scope="module")
def game(up):
    keys = dict.fromkeys(["manager", "server", "moderator"], up.add_game())
    with closing(GameClient(f"http://127.0.0.1:{up.port}", "my-game", keys)) as client:
        yield client


def restart(up, game, name, how=signal.SIGKILL):
    pid = up.pid(name)
    os.kill(pid, how)
    eventually(lambda: up.pid(name) not in (None, pid), seconds=60)

    def is_back():
        with suppress(httpx.TransportError):
            return game.call("GET", "/readyz").is_success

    eventually(is_back, seconds=60)


class Follower(threading.Thread):
    """Reconnects for as long as it is wanted, and keeps every state that it has held."""

    def __init__(self, game, transport, token):
        super().__init__()
        self.held, self.kinds, self.failure = [], set(), None
        self.feed, self.is_wanted = None, True
        self._open = lambda: Feed(game, transport, by=token, after=self.feed, **VIEWS)
        self.start()

    def run(self):
        try:
            while self.is_wanted:
                self._follow()
        except AssertionError as error:
            self.failure = error

    def _follow(self):
        try:
            feed = self.feed = self._open()
        except Exception:  # The server is down, in one of a socket's many ways.
            threading.Event().wait(0.05)
            return
        with closing(feed):
            while self.is_wanted and (message := feed.next(seconds=60)):
                if "view" in message:
                    self.kinds.add(message["type"])
                    self.held.append((message["view"], feed.views[message["view"]]))


def comparable(body):
    return {name: value for name, value in body.items() if name not in ("asOf", "stale")}


def test_snapshot_and_patches_equal_a_read_at_that_version(up, game):
    chance = random.Random(5)
    game.mode(policy="highest")
    game.player("p3", visibility="private")
    game.befriend("p1", *PLAYERS[2:8])
    game.fill([game.event(player, 1) for player in PLAYERS])
    token, truth, events, decisions = game.token("p1"), {}, [], []

    unbanned = chance.sample(PLAYERS, 4)

    def note_the_truth():
        reads = {
            "top": game.top(limit=5, by=token),
            "around": game.around("p1", radius=2, by=token),
            "friends": game.friends(by=token),
        }
        truth.update({(view, body["rankingVersion"]): body for view, body in reads.items()})
        return reads

    def change_the_board(step):
        """Each makes one version at most, and returns once that shows."""
        roll = chance.random()
        if roll < 0.12 and decisions:
            undo(game, decisions.pop(chance.randrange(len(decisions))))
        elif roll < 0.16 and unbanned:
            decisions.append(decide(game, "ban", playerId=unbanned.pop()))
        elif roll < 0.3 and events:
            decisions.append(decide(game, "invalidate", eventId=events.pop()))
        else:
            answer = game.submit(chance.choice(PLAYERS), chance.randrange(step, step + 30))
            if answer["status"] == "applied":
                events.append(answer["eventId"])

    note_the_truth()
    followers = [Follower(game, transport, token) for transport in TRANSPORTS * 2]
    try:
        for step in range(120):
            change_the_board(step)
            note_the_truth()
            if chance.random() < 0.15 and (feed := chance.choice(followers).feed):
                feed.close()
            if name := {40: "web", 80: "redis"}.get(step):
                restart(up, game, name)
        last = {view: body["entries"] for view, body in note_the_truth().items()}

        def has_caught_up(follower):
            held = {view: body["entries"] for view, body in follower.held}
            return follower.failure or held == last

        eventually(lambda: all(map(has_caught_up, followers)), seconds=30)
    finally:
        for follower in followers:
            follower.is_wanted = False
            eventually(lambda each=follower: each.feed.close() or not each.is_alive())
    for follower in followers:
        assert follower.failure is None
        assert follower.kinds == {"snapshot", "patch"}
        for view, body in follower.held:
            assert comparable(body) == comparable(truth[view, body["rankingVersion"]])
        for view in last:
            versions = [body["rankingVersion"] for each, body in follower.held if each == view]
            assert versions == sorted(versions)


def test_announcements_are_heard_again_after_redis_restarts(up, game, open_feed):
    game.mode("heard")
    open_feed(game, "sse", "heard").next()

    def is_listening():
        with suppress(redis.ConnectionError), redis.from_url(up.env["REDIS_URL"]) as connection:
            return connection.pubsub_channels("*__group__*")

    eventually(is_listening)
    restart(up, game, "redis")
    eventually(is_listening)


def test_stopping_closes_feeds_and_the_next_process_resumes_them(up, game, open_feed):
    game.mode("moved")
    game.submit("ava", 1, modeId="moved")
    token = game.token("ava")
    options = {"by": ANONYMOUS, "token": token, "patches": "true"}
    feeds = [open_feed(game, transport, "moved", **options) for transport in TRANSPORTS]
    for feed in feeds:
        feed.next()
    web = psutil.Process(up.pid("web"))
    family = web.children(recursive=True)
    restart(up, game, "web", signal.SIGTERM)
    assert [feed.ending() for feed in feeds] == [(503, "unavailable")] * 2
    eventually(lambda: not alive(family))
    game.submit("ben", 2, modeId="moved")
    for transport, before in zip(TRANSPORTS, feeds, strict=True):
        feed = open_feed(game, transport, "moved", after=before, **options)
        assert feed.next()["type"] == "patch"
        assert scores(feed.views["top"]) == [("ben", 2), ("ava", 1)]
    for log in (up.data / "logs").iterdir():
        assert token not in log.read_text(errors="replace")


HANDSHAKES = {
    "sse": "",
    "websocket": "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n",
}


def test_client_that_stops_reading_skips_to_the_newest_and_delays_nobody(up, game, open_feed):
    game.mode("wide", public=True)
    wide = [game.event(f"{n:0>120}", n, modeId="wide", playerName="🙂" * 64) for n in range(1000)]
    game.fill(wide, "wide")
    stalled = []
    for handshake in HANDSHAKES.values():
        raw = socket.socket()
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        raw.connect(("127.0.0.1", up.port))
        request = "GET /v1/boards/my-game:wide/live?top=1000 HTTP/1.1\r\nHost: localhost\r\n"
        raw.sendall(f"{request}{handshake}\r\n".encode())
        stalled.append(raw)
    reading = open_feed(game, "sse", "wide", top=1000)
    reading.next()
    # Each snapshot is 500 KB, and the buffers on the way hold about 8 MB at most.
    changes = range(2001, 2023)
    for score in changes:
        game.submit("ava", score, modeId="wide")
        assert reading.change()["entries"][0]["score"] == score
    for raw in stalled:
        with raw:
            raw.settimeout(15)
            received = bytearray()
            while b'"score":%d' % changes[-1] not in received[-100_000:]:
                received += raw.recv(65_536)
            assert received.count(b'"type":"snapshot"') < len(changes)
