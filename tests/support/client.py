"""A game's view of the HTTP API."""

import itertools
import json
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import quote

import httpx

from tests.support.waiting import eventually

ANONYMOUS = object()


def in_path(text):
    return quote(text, safe="")


def body_of(response, *statuses):
    assert response.status_code in (statuses or (200,)), response.text
    return json.loads(response.content, parse_float=Decimal)


def problem_of(response):
    """The status, the code, and the field at fault if there is one."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    body = response.json()
    assert body["status"] == response.status_code
    assert body["detail"]
    return (body["status"], body["code"], *(error["field"] for error in body.get("errors", [])))


def ids(answer):
    return [entry["playerId"] for entry in answer["entries"]]


def scores(answer):
    return [(entry["playerId"], entry["score"]) for entry in answer["entries"]]


class GameClient:
    def __init__(self, url, game_id, keys):
        self.url = url
        self.id = game_id
        self.keys = keys
        self._http = httpx.Client(base_url=url, timeout=30, trust_env=False, verify=False)
        self._event_numbers = itertools.count(1)

    def close(self):
        self._http.close()

    def call(self, method, path, body=None, *, by=None, headers=None, content=None, **params):
        """A path that does not start with a slash is under this game's. `by` is the credential."""
        if not path.startswith("/"):
            path = f"/v1/games/{self.id}/{path}"
        headers = dict(headers or {})
        if by is not ANONYMOUS:
            headers["Authorization"] = f"Bearer {by or self.keys['manager']}"
        if body is not None:
            content = json.dumps(body)
        return self._http.request(
            method, path, content=content, headers=headers, params=params or None
        )

    def get(self, path, **options):
        return body_of(self.call("GET", path, **options))

    def put(self, path, body):
        return body_of(self.call("PUT", path, body), 200, 201)

    def put_confirmed(self, path, body):
        """For a change that loses something."""
        shown = body_of(self.call("PUT", path, body, dryRun="true"))
        return self.put(path, body | {"confirmation": shown["confirmation"]})

    def mode(self, mode="solo", **rules):
        """All-time unless told, so that no test depends on the day it runs."""
        defaults = {"policy": "highest", "schedules": [{"every": "all-time"}]}
        return self.put(f"modes/{mode}", defaults | rules)

    def player(self, player_id, **profile):
        return self.put(f"players/{in_path(player_id)}", profile)

    def befriend(self, player_id, *friend_ids):
        return self.put(f"players/{in_path(player_id)}/friends", {"friendIds": friend_ids})

    def token(self, player_id, by=None, **body):
        path = f"players/{in_path(player_id)}/tokens"
        return body_of(self.call("POST", path, body, by=by))["token"]

    def event(self, player_id, score, at=None, **fields):
        event = {"eventId": f"e{next(self._event_numbers)}", "modeId": "solo"}
        if at is not None:
            event["achievedAt"] = at.isoformat() if isinstance(at, datetime) else at
        return event | {"playerId": player_id, "score": score} | fields

    def post(self, event, by=None, **params):
        return self.call("POST", "/v1/scores", event, by=by or self.keys["server"], **params)

    def batch(self, events, **params):
        response = self.call("POST", "/v1/scores/batch", {"events": events}, **params)
        return body_of(response)["results"]

    def submit(self, player_id, score, at=None, **fields):
        """Returns once the event shows on its boards."""
        return self.show(self.event(player_id, score, at, **fields))

    def show(self, event):
        return eventually(lambda: self._shown(event))

    def _shown(self, event):
        answer = body_of(self.post(event, wait="true"), 200, 202)
        return answer if "standings" in answer or answer["status"] == "rejected" else None

    def fill(self, events, board="solo"):
        for start in range(0, len(events), 1000):
            results = self.batch(events[start : start + 1000])
            assert {result["status"] for result in results} == {"accepted"}, results
        self.settle(board)

    def settle(self, board="solo"):
        """Wait until the board says that it reflects everything acknowledged so far."""
        now = datetime.now(UTC)
        eventually(lambda: datetime.fromisoformat(self.top(board)["asOf"]) >= now, seconds=30)

    def read(self, board, what, **options):
        return self.call("GET", f"/v1/boards/{self.id}:{board}/{what}", **options)

    def top(self, board="solo", **options):
        return body_of(self.read(board, "top", **options))

    def rank(self, player_id, board="solo", **options):
        return body_of(self.read(board, f"players/{in_path(player_id)}/rank", **options))

    def around(self, player_id, board="solo", **options):
        return body_of(self.read(board, f"around/{in_path(player_id)}", **options))

    def friends(self, board="solo", **options):
        return body_of(self.read(board, "friends", **options))

    def players(self, player_ids, board="solo", **options):
        return body_of(self.read(board, "players", ids=player_ids, **options))

    def rank_for(self, score, board="solo", **options):
        return body_of(self.read(board, "rank-for", score=str(score), **options))["rank"]

    def distribution(self, board="solo", **options):
        return body_of(self.read(board, "distribution", **options))

    def pages(self, board="solo", *, first=None, follow="nextCursor", **options):
        pages = [first or self.top(board, **options)]
        while pages[-1][follow]:
            pages.append(self.top(board, cursor=pages[-1][follow], **options))
        return pages
