"""A small board with one held score and one report."""

from scoring.models import Case
from tests.support.client import body_of
from tests.support.waiting import eventually

SCORES = {"ava": 900, "ben": 800, "chloe": 700, "dev": 600}


def play_with_cheats(game):
    """Gives the row IDs of dev's case, for a held score, and of ava's, for a report."""
    game.mode(checks={"maxScore": 1000})
    game.fill([game.event(name, score, eventId=name) for name, score in SCORES.items()])
    game.post(game.event("dev", 5000, eventId="cheat", producerId="modded"))
    cases = Case.objects.filter(game__slug=game.id)
    eventually(cases.exists)
    reported = report(game, "ava", "<b>Walks through walls</b>")
    eventually(lambda: cases.filter(is_urgent=True).count() == 2)
    return cases.earliest("id").id, reported


def report(game, player_id, reason):
    asked = {"playerId": player_id, "modeId": "solo", "reason": reason}
    return body_of(game.call("POST", "reports", asked), 201)["caseId"]
