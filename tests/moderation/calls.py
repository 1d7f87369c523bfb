from moderation.models import Erasure
from tests.support.client import body_of, in_path
from tests.support.waiting import eventually


def status_of(game, event_id):
    return game.get(f"events/{in_path(event_id)}")["status"]


def settled(game, *events):
    """Sends the events, and gives the status of each once the writer has seen them."""
    game.fill(list(events))
    return [status_of(game, event["eventId"]) for event in events]


def verdict(game, event_id, valid):
    return game.call("POST", f"events/{event_id}/verdict", {"valid": valid})


def report(game, player_id, by=None, **fields):
    body = {"playerId": player_id, "modeId": "solo", "reason": "Too good"} | fields
    return game.call("POST", "reports", body, by=by or game.keys["server"])


def finished(game, started):
    path = f"bulk-decisions/{body_of(started, 202)['bulkId']}"
    return eventually(lambda: (bulk := game.get(path))["finishedAt"] and bulk)


def erase(game, player_id):
    return body_of(game.call("DELETE", f"players/{in_path(player_id)}"), 200, 202)


def erase_fully(game, player_id):
    erase(game, player_id)
    eventually(lambda: not Erasure.objects.filter(player__game__slug=game.id).exists())
