"""Setting a league up, playing in it, and asking where its players are."""

from tests.support.client import in_path
from tests.support.clock import clock_at
from tests.support.seasons import SEASON
from tests.support.waiting import eventually

TIERS = ["bronze", "silver", "gold"]
WEEKS = {1: "2026-06-01", 2: "2026-06-08", 3: "2026-06-15", 4: "2026-06-22"}


def week(number, time="10:00:00"):
    return clock_at(f"{WEEKS[number]}T{time}Z")


def slug(number):
    return f"2026-W{22 + number}"


def league(every="week", rewards=(), **changes):
    rules = {"tiers": TIERS, "groupSize": 4, "promote": 1, "relegate": 1} | changes
    return [{"every": every, "league": rules, "rewards": list(rewards)}]


def manual_league(game, rules=None, **changes):
    game.mode(schedules=league("manual", **changes), **rules or {})
    game.put(SEASON, {"startsAt": "2026-10-01T00:00:00Z"})


def send(game, **results):
    answers = game.batch([game.event(player, score) for player, score in results.items()])
    assert {each["status"] for each in answers} == {"accepted"}


def place(game, player, season="current"):
    return game.get(f"modes/solo/seasons/{season}/league/{in_path(player)}")


def groups(game, players, season="current"):
    """Once each of them has one."""
    found = {p: eventually(lambda p=p: place(game, p, season)["boardId"]) for p in players}
    return {player: board.rpartition(":league-")[2] for player, board in found.items()}


def next_tiers(game, players, season):
    return [eventually(lambda p=p: place(game, p, season)["nextTier"]) for p in players]


def start_next(game):
    """S8, from where S7 has ended."""
    game.put("modes/solo/seasons/S8", {"startsAt": game.get(SEASON)["endsAt"]})
