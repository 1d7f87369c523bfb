"""Readers and live subscribers. They only write down what they are told."""

import json
import random
import threading
import time
from contextlib import suppress

import httpx
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.faults import workload
from tests.faults.api import BACK_OFF, Api
from tests.faults.history import Answer, Entry, History, Read, Violation
from tests.faults.truth import order_key

LIVE_TOP, LIVE_RADIUS = 8, 2
# A subscriber that hears nothing for this long connects again, which also exercises resuming.
SILENCE_SECONDS = 2


def read(api: Api, chance: random.Random, stopping: threading.Event):
    while not stopping.wait(chance.uniform(0.02, 0.15)):
        board = chance.choice(workload.WATCHED_BOARDS)
        mode = board[0]
        crowd = workload.crowd_player(chance, mode)
        player = chance.choice([*workload.active_players(mode), workload.idle_player(mode), crowd])
        far = chance.choice([player, crowd, crowd])  # A leader's rank is never estimated.
        limit, radius = chance.choice([5, 20, 50]), chance.randint(1, 4)
        kind, path, asked = chance.choice(
            [
                ("top", f"/top?limit={limit}", {"reach": limit}),
                ("rank", f"/players/{player}/rank", {"player": player}),
                ("estimate", f"/players/{far}/rank?accuracy=approximate", {"player": far}),
                ("friend", f"/friends?playerId={workload.active_players(mode)[0]}", {}),
                (
                    "around",
                    f"/around/{player}?radius={radius}",
                    {"player": player, "reach": radius},
                ),
            ]
        )
        asked_at = time.time()
        body = api.attempt("GET", workload.board_path(board) + path)
        times = asked_at, time.time()
        api.history.reads.append(Read(board, *times, bool(body), kind in ("rank", "around")))
        if body and kind == "friend":
            _note_friends(api.history, board, times, body)
        elif body:
            api.history.answers.append(Answer.of(kind, board, *times, body, **asked))


def _note_friends(history: History, board, times, body):
    """Each friend is noted as a read of their rank, which may be any if `boardRank` is null."""
    mode, shown = board[0], body["entries"]
    keys = [order_key(mode, *Entry.of(each)[1:]) for each in shown]
    in_order = keys == sorted(keys) and all(e["rank"] == n for n, e in enumerate(shown, 1))
    if not in_order or any((each["boardRank"] is None) != ("fallback" in body) for each in shown):
        history.violations.append(Violation("answer never true", f"friends: {body}", times[1]))
    by_player = {each["playerId"]: each | {"rank": each["boardRank"] or 1} for each in shown}
    bound = {"errorBound": body["playerCount"]} if "fallback" in body else {}
    for player in [workload.active_players(mode)[0], *workload.friends_of_first(mode)]:
        own = body | bound | {"entries": [by_player[player]] if player in by_player else []}
        history.answers.append(Answer.of("friend", board, *times, own, player=player))


class Subscriber:
    """Follows a board's top and one player's neighbours by patches, and resumes when cut off."""

    def __init__(self, api: Api, mode: str, transport: str):
        self._api = api
        self._board = (mode, "global")
        self._player = workload.active_players(mode)[0]
        self._messages = {"sse": self._over_sse, "websocket": self._over_websocket}[transport]
        self._views = {}  # The last message of each, with its entries.
        self._resume = None

    def run(self, stopping: threading.Event):
        while not stopping.wait(0.2):
            query = {"top": LIVE_TOP, "player": self._player, "radius": LIVE_RADIUS}
            query |= {"patches": "true"} | ({"since": self._resume} if self._resume else {})
            path = f"{workload.board_path(self._board)}/live"
            url = self._api.http.base_url.copy_with(path=path, params=query)
            with suppress(httpx.TransportError, WebSocketException, OSError):
                for text in self._messages(url):
                    if stopping.is_set() or not self._take(json.loads(text)):
                        break

    def _over_sse(self, url):
        with self._api.http.stream("GET", url, timeout=SILENCE_SECONDS) as response:
            if response.status_code not in (200, *BACK_OFF):
                self._fail("wrong status", f"{url} gave {response.status_code}")
            for line in response.iter_lines():
                if line.startswith("data:"):
                    yield line.removeprefix("data:")

    def _over_websocket(self, url):
        with connect(
            str(url.copy_with(scheme="ws")),
            additional_headers={"Authorization": self._api.http.headers["Authorization"]},
            proxy=None,
            open_timeout=SILENCE_SECONDS,
            close_timeout=0.1,
        ) as socket:
            while True:
                yield socket.recv(SILENCE_SECONDS)

    def _take(self, message):
        """Says whether to stay connected."""
        if message["type"] == "error" and message["status"] not in BACK_OFF:
            self._fail("wrong status", f"the live feed sent {message}")
        if message["type"] not in ("snapshot", "patch"):
            return message["type"] != "error"
        held = self._views.get(message["view"], {"rankingVersion": 0})
        if message["rankingVersion"] < held["rankingVersion"]:
            self._fail("version fell", f"{message} came after {held['rankingVersion']}")
        if message["type"] == "patch":
            if "fallback" in message:
                self._fail("patch does not fit", f"{message} is a fallback")
            if message["fromVersion"] != held["rankingVersion"]:
                self._fail("patch does not fit", f"{message} came after {held['rankingVersion']}")
                self._resume = None
                return False
            message["entries"] = list(_patched(held["entries"], message["steps"]))
        self._views[message["view"]], self._resume = message, message["resume"]
        is_top = message["view"] == "top"
        asked = {"reach": LIVE_TOP} if is_top else {"player": self._player, "reach": LIVE_RADIUS}
        answer = Answer.of("live", self._board, None, time.time(), message, **asked)
        self._api.history.answers.append(answer)
        return True

    def _fail(self, rule, evidence):
        self._api.history.violations.append(Violation(rule, evidence[:600], time.time()))


def _patched(entries, steps):
    for step in steps:
        if "entry" in step:
            yield step["entry"]
        else:
            for kept in entries[step["from"] :][: step["count"]]:
                yield kept | {"rank": kept["rank"] + step["shift"]}
