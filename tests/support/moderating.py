"""A moderator's calls."""

from tests.support.client import body_of


def try_to(game, action, *, by=None, headers=None, params=None, **body):
    body = {"action": action, "reason": "a test"} | body
    by = by or game.keys["manager" if body.get("correctFinal") else "moderator"]
    return game.call("POST", "decisions", body, by=by, headers=headers, **params or {})


def decide(game, action, **body):
    return body_of(try_to(game, action, **body), 201)


def try_to_undo(game, decision, **body):
    return game.call("POST", f"decisions/{decision['decisionId']}/undo", {"reason": "wrong"} | body)


def undo(game, decision, **body):
    return body_of(try_to_undo(game, decision, **body), 201)


def open_cases(game):
    return game.get("cases", state="open")["cases"]
