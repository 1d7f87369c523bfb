"""Crowds that do not read, or do not finish, against `flowrank up` with its default settings."""

import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.limits import junk, stalling
from tests.limits.stalling import KINDS, Clients, was_turned_away
from tests.operations.local.up_process import Up
from tests.support.client import ANONYMOUS, GameClient
from tests.support.live import TRANSPORTS, Feed
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

CROWD = 100
# A lane that is no longer full keeps its last few for 30 s, in each of up to four processes.
MOST_KEPT = 4 * 8


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("stalled") / "data", "--no-demo")
    try:
        keys = dict.fromkeys(["manager", "server"], up.ready().add_game())
        with closing(GameClient(f"http://127.0.0.1:{up.port}", "my-game", keys)) as client:
            stalling.fill_largest_board(client, "large")
            yield client
    finally:
        up.stop()


@pytest.mark.parametrize("kind", KINDS)
def test_crowd_that_never_reads_is_turned_away_while_others_are_served(game, kind):
    with closing(Feed(game, "sse", "large", by=ANONYMOUS)) as feed, Clients(game) as clients:
        feed.next()
        crowd = [clients.asking(kind, 1000 - n, "large") for n in range(CROWD)]
        assert len(game.top("large", by=ANONYMOUS)["entries"]) == 10
        assert len(game.top("large", limit=1000)["entries"]) == 1000
        game.submit(kind, 5000, modeId="large")
        feed.until(lambda _: kind in [each["playerId"] for each in feed.views["top"]["entries"]])
        eventually(lambda: sum(map(was_turned_away, crowd)) >= CROWD - MOST_KEPT, seconds=25)
        assert len(game.top("large", limit=1000, by=ANONYMOUS)["entries"]) == 1000


def test_crowd_that_reads_the_largest_answers_is_served_whole(game):
    def read(number):
        size = 1000 - number
        if number % 3 == 2:
            return size - len(game.top("large", limit=size, by=ANONYMOUS)["entries"])
        with closing(Feed(game, TRANSPORTS[number % 3], "large", by=ANONYMOUS, top=size)) as feed:
            return size - len(feed.next()["entries"])

    with ThreadPoolExecutor(30) as pool:
        assert set(pool.map(read, range(60))) == {0}


def test_unfinished_websocket_messages_are_refused_at_their_first_bytes(game):
    start = struct.pack("!BBQI", 0x82, 0xFF, 60_000_000, 0) + b"x" * 100_000
    with Clients(game) as clients:
        for _ in range(50):
            line = clients.getting("/v1/boards/my-game:large/live?top=1", junk.UPGRADE)
            stalling.read_until(line, b'"snapshot"')
            with suppress(ConnectionError):
                line.sendall(start)
            ending = stalling.read_to_end(line)
            assert b"A live feed takes no messages." in ending
            assert ending.endswith(struct.pack("!H", 4400) + b"invalid_request")
